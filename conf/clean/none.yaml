# Texts stay as they are. Each model folds case, width and white space by itself where it needs to.
html: null        # true drops tags, and turns entities into characters
urls: null        # true drops links
spaces: null      # true makes each run of white space one space
width: null       # true makes full-width letters, digits and punctuation half-width
emoji: null       # keep (as with null), or remove
simplified: null  # true turns traditional characters into simplified ones
stop_words: null  # true drops duibi's own; or a file with one on each line
