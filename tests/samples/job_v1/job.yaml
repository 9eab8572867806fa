version: 1
workspace: .
mode: [train, test]
seed: 3

hyper_parameters:
  optimizer:
    class: Adam
    learning_rate: 5e-2
  table_rows: 8

dataset:
  - name: clicks
    type: QueueDataset
    owner: 1
    data_path: "{workspace}/clicks.txt"
    dense_slots: "dense:2"
    sparse_slots: "label 1"
    padding: 0
    batch_size: 4
    shuffle_seed: 7

runner:
  - name: train
    class: train
    epochs: 2
    print_interval: 2
    phases: [fit]
  - name: test
    class: infer
    phases: [fit]

phase:
  - name: fit
    model: "{workspace}/model.py"
    dataset_name: clicks
    thread_num: 2

reveal:
  loss: all
  accuracy: [0, 1]
  auc: 1
