train: null            # a file, a folder for each class, or hf:NAME
dev: null              # splits that are not given are cut from train
test: null
unlabelled: null       # more texts, for a teacher or GAN-BERT: a file, or rest (of train, after a cap)
sheet: null            # which of a workbook's sheets, by name or index
text: null             # a column's name or 0-based index, or a list of them to join
text_pair: null
label: null            # found without help where that is safe; a list means columns of 0 and 1
target: null           # for task=generate: the text to write
options: null          # for task=choose: a column of lists, or a list of columns
documents: null        # for task=qa: a file, or a list of them, to look for the answers in
segmented: null        # for task=tag: true reads lines of words, and learns their boundaries alone
read_as: null          # for task=pretrain: the task whose dev and test rows stay out, or raw
header: null           # whether row one names the columns; likewise
encoding: null         # of a text file whose bytes leave it in doubt, as in big5
offsets: auto          # what entities' offsets count: characters, or utf16 as in doccano
multi_label: auto      # true also joins the rows of one text; false keeps each cell one label
label_separator: null
no_label: ['\N', '#N/A']  # these mean "not labelled", as an empty cell does
split: auto            # by time or group if that column is named, otherwise random
group: null
time: null
day_first: null        # for dates such as 01/02/2024
near_copies: true      # they stay on one side of a cut; with false only repeats do
seed: 0                # moves the splits, folds and subsets; the training seed never does
folds: null            # cross-validation: deal the rows outside dev to this many folds
fold: null             # the one to test on, from 0; by default it follows the training seed
limit: null            # at most this many training rows
shots: null            # at most this many training rows of each class
eval_limit: null       # at most this many dev rows, and test rows
keep_rows: null        # true stores the rows with the run, as is done for a DataFrame
public: null           # set by the named datasets
