"""The quality model: recurrent cells, the network, inference and the model file format."""
