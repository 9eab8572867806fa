# Owner A is party 0 and owner B is party 1. Party 2 only computes.
workspace: .
mode: [train, test]

hyper_parameters:
  optimizer:
    class: Adam
    learning_rate: 0.005
  embedding_width: 4
  tower_units: 24
  top_units: 16
  towers:
    a:
      numbers: [age]
      tables: {marital_status: 8, relationship: 7, native_country: 43}
    b:
      numbers: [education_num, capital_gain, log_capital_gain, capital_loss, hours_per_week]
      tables: {workclass: 10, education: 17, occupation: 16}

dataset:
  - &joined
    name: train_rows
    shares: "{workspace}/joined/train"
    dense_slots: age education_num capital_gain log_capital_gain capital_loss hours_per_week
    sparse_slots: income marital_status relationship native_country workclass education occupation
    batch_size: 256
    shuffle_seed: 1
  - <<: *joined
    name: test_rows
    shares: "{workspace}/joined/test"
    batch_size: 1024

runner:
  - name: train
    class: train
    epochs: 3
    print_interval: 32
    save_checkpoint_path: checkpoints
    phases: [fit]
  - name: test
    class: infer
    phases: [score]

phase:
  - name: fit
    model: "{workspace}/model.py"
    dataset_name: train_rows
  - name: score
    model: "{workspace}/model.py"
    dataset_name: test_rows

reveal:
  loss: [0, 1]
  auc: [0, 1]
