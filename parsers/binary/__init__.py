"""The metric files of TensorBoard, W&B and MLflow. Their records skip steps 1 and 2, and go straight to `assemble`."""
