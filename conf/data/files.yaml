train: null       # CSV, TSV or JSON Lines
dev: null         # splits that are not given are cut from train
test: null
text: null        # a column's name or 0-based index; found without help where that is safe
label: null
header: null      # whether row one names the columns; likewise
split: random
seed: 0           # moves the splits and subsets; the training seed never does
limit: null       # at most this many training rows
shots: null       # at most this many training rows of each class
eval_limit: null  # at most this many dev rows, and test rows
keep_rows: null   # true stores the rows with the run, as is done for a DataFrame
public: null      # set by the named datasets
