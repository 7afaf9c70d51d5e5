"""VGG-16 for 32 x 32 images."""
