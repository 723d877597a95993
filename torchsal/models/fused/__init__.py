"""Small trained detectors on superpixels, built from both papers' layers."""
