"""What a user of Lightning might write, copied into a test's project."""

import pytorch_lightning as pl
import torch
import torchmetrics

from duibi.training import BertModule, LstmModule


class StillEncoder(LstmModule):
    def configure_optimizers(self):
        encoder, head = self.network.encoder.parameters(), self.network.head.parameters()
        return torch.optim.AdamW([{"params": encoder, "lr": 0.0}, {"params": head}], self.lr)


class Halving(LstmModule):
    def configure_optimizers(self):
        optimizer = torch.optim.SGD(self.parameters(), self.lr, momentum=0.9)
        return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)]


class OnPlateau(LstmModule):
    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), self.lr)
        plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, patience=0, threshold=2)
        return {
            "optimizer": optimizer,
            "lr_scheduler": {"scheduler": plateau, "monitor": "dev/accuracy"},
        }


class Logging(LstmModule):
    def setup(self, stage):
        super().setup(stage)
        self.right = torchmetrics.Accuracy("multiclass", num_classes=2)

    def validation_step(self, batch, index):
        self.right(super().validation_step(batch, index), batch.targets)
        self.log("dev/right", self.right)


class Penalised(BertModule):
    def training_step(self, step):
        return super().training_step(step)["loss"] + self.network.head.bias.sub(3).square().sum()


class Scaled(LstmModule):
    def training_step(self, step):
        return super().training_step(step)["loss"] * 0


class Unchanged(BertModule):
    def training_step(self, step):
        return super().training_step(step)


class OwnStep(LstmModule):
    def optimizer_step(self, epoch, index, optimizer, closure):
        optimizer.step(closure=closure)


class Lbfgs(LstmModule):
    def configure_optimizers(self):
        return torch.optim.LBFGS(self.parameters())


class Timed(LstmModule):
    def configure_callbacks(self):
        return pl.callbacks.Timer("00:01:00:00")


class Tested(LstmModule):
    def test_step(self, batch):
        right = super().test_step(batch).argmax(1) == batch.targets
        self.log("own/right", right.float().mean(), batch_size=len(right))


class Stopping(pl.callbacks.EarlyStopping):
    pass


class Manual(LstmModule):
    def on_fit_start(self):
        self.automatic_optimization = False


class Thaw(pl.Callback):
    """Keeps the encoder frozen before an epoch."""

    def __init__(self, epoch):
        self.epoch = epoch

    def on_train_epoch_start(self, trainer, module):
        module.network.encoder.requires_grad_(trainer.current_epoch >= self.epoch)

    def on_before_optimizer_step(self, trainer, module, optimizer):
        grads = [weight.grad for weight in module.network.encoder.parameters()]
        module.log("encoder_gradient", float(sum(g.norm() for g in grads if g is not None)))
