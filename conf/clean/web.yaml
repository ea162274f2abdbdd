# For text from pages and apps. It drops markup and links, and no word.
defaults: [none, _self_]

html: true
urls: true
spaces: true
width: true
