workspace: .
mode: [train, test]

hyper_parameters:
  optimizer:
    class: Adagrad
    learning_rate: 0.01
  hidden_units: [75, 50, 25]
  embedding_width: 8
  # Rows of each slot's table. Crossed columns have large ids, which are hashed into theirs.
  deep_tables: {workclass: 10, education: 17, marital_status: 8, occupation: 16, relationship: 7, sex: 3}
  wide_tables: {education_x_occupation: 128, age_x_marital_status: 64}
  vocabulary: "{workspace}/data/vocabulary.json"

dataset:
  - &census
    name: train_rows
    type: QueueDataset
    owner: 0
    data_path: "{workspace}/data/train"
    data_converter: "{workspace}/reader.py"
    dense_slots: "numbers:7"
    sparse_slots: >-
      label workclass education marital_status occupation relationship sex
      education_x_occupation age_x_marital_status
    batch_size: 256
    shuffle_seed: 1
  - <<: *census
    name: test_rows
    data_path: "{workspace}/data/test"
    batch_size: 1024

runner:
  - name: train
    class: train
    epochs: 3
    device: cpu
    print_interval: 32
    save_checkpoint_interval: 1
    save_checkpoint_path: checkpoints
    phases: [fit]
  - name: test
    class: infer
    init_model_path: checkpoints
    phases: [score]

phase:
  - name: fit
    model: "{workspace}/model.py"
    dataset_name: train_rows
  - name: score
    model: "{workspace}/model.py"
    dataset_name: test_rows

reveal:
  loss: 0
  accuracy: 0
  auc: 0
