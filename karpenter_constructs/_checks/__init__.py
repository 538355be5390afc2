"""The rules that check Karpenter objects, at synth and in `check`."""
