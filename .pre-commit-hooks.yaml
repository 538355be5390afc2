- id: karpenter-constructs-check
  name: karpenter-constructs check
  description: Find mistakes in Karpenter node pools and classes. Name one cluster's files in args.
  entry: karpenter-constructs check
  language: python
  files: \.(ya?ml|json|tf|tfvars|tofu)$
  # A pool is judged with its class and its neighbours, which a commit may leave untouched.
  pass_filenames: false
  args: [.]
