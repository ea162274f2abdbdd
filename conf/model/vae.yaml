# @package _global_
# A sentence VAE, for task=generate. To have it rewrite each text, give one column as text and target.
defaults: [base/scratch, _self_]

model:
  encoder:
    _target_: duibi.encoders.Vae
    embedding: 128
    hidden: 128
    latent: 32
    anneal: 0.3         # the share of the steps over which the KL term's weight rises to 1
    free_nats: 0.5      # of each latent dimension
    dropout: 0.1
    token_dropout: 0.3  # of what the decoder has written so far
