"""CTC recognizers: wav2vec2 and its kin, MMS, w2v-BERT and Omnilingual."""
