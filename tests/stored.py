"""A stored run's files, and harm to them."""

from duibi.store.store import Store


def damage(file):
    """One bit of the last number, so that the file still loads."""
    content = bytearray(file.read_bytes())
    content[-4] ^= 1
    file.write_bytes(content)


def folder_of(run):
    store = Store.open()
    return store.files(store.find(run)).folder
