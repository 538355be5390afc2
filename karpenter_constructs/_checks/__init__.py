"""The rules that judge Karpenter objects, at synth and in `check`."""
