# A plain Terraform repository that calls a vendored module with values unknown until apply.

terraform {
  required_providers {
    aws  = { source = "hashicorp/aws" }
    helm = { source = "hashicorp/helm" }
  }
}

provider "aws" {
  region = "eu-west-1"
}

provider "helm" {
  kubernetes = {
    host                   = module.karpenter.cluster_endpoint
    cluster_ca_certificate = base64decode(module.karpenter.cluster_certificate_authority_data)
    exec = {
      api_version = "client.authentication.k8s.io/v1beta1"
      command     = "aws"
      args        = ["eks", "get-token", "--cluster-name", module.karpenter.cluster_name]
    }
  }
}

resource "aws_vpc" "this" {
  cidr_block = "10.7.0.0/16"
}

resource "aws_subnet" "private" {
  count             = 2
  vpc_id            = aws_vpc.this.id
  cidr_block        = cidrsubnet(aws_vpc.this.cidr_block, 8, count.index)
  availability_zone = ["eu-west-1a", "eu-west-1b"][count.index]
}

resource "terraform_data" "late" {
  input = {
    name  = "vendored"
    owner = "say \"hi\": $${not} a\\b é"
  }
}

module "karpenter" {
  source = "./modules/karpenter"

  name       = terraform_data.late.output.name
  owner      = terraform_data.late.output.owner
  vpc_id     = aws_vpc.this.id
  subnet_ids = aws_subnet.private[*].id
}

output "node_role" {
  value = module.karpenter.node_iam_role_name
}

output "subnet_ids" {
  value = aws_subnet.private[*].id
}
