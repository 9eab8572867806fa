# The regression of train.py as a job. It reads the shares that the README's commands make.
mode: housing

hyper_parameters:
  optimizer:
    class: SGD
    learning_rate: 1e-3

dataset:
  - name: features
    shares: house_feature
    dense_slots: "x:13"
    batch_size: 10
    drop_last: true
  - name: labels
    shares: house_label
    dense_slots: "y:1"
    batch_size: 10
    drop_last: true

runner:
  - name: housing
    class: train
    epochs: 20
    print_interval: 1

phase:
  - name: fit
    model: model.py
    dataset_name: [features, labels]

reveal:
  loss: 0
