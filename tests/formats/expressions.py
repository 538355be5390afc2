"""Random Terraform expressions, some well typed and some not."""

import random

VARIABLES = """
variable "flag" {
  type    = bool
  default = "false"
}
variable "count_text" {
  type    = string
  default = 1.50
}
variable "sizes" {
  type    = set(string)
  default = ["xl", 2, "large", "xl"]
}
variable "limits" {
  type    = map(number)
  default = { cpu = "10", gpu = 0 }
}
variable "kept" {
  type     = list(any)
  default  = [1, "a"]
  nullable = false
}
variable "pools" {
  type = map(object({
    weight = optional(number, 10)
    zones  = optional(list(string))
    disk   = optional(object({ size = optional(string, 20), iops = optional(number) }), {})
  }))
}
variable "late_text" { type = string }
variable "late_list" { type = list(string) }
variable "late_flag" { type = bool }
variable "layered" { default = "default" }
variable "overridden" { default = 1 }
locals {
  base = { a = 1, list = ["x", "y"], off = null }
  text = <<-EOT
    a:
    %{~ for size in var.sizes ~}
      - ${size}
    %{~ endfor ~}

    %{ if !var.flag }b: $${c} ${indent(2, "d\\ne")}%{ else }f%{ endif }
  EOT
  flush = <<-EOT
      a \\n

    %{ for key, limit in var.limits }
    ${key}: ${limit}
    %{ endfor }
  EOT
}
"""
# Only Terraform gets these, so they stand for what is unknown offline.
LATE_VALUES = {"late_text": "a,b", "late_list": '["a", "a"]', "late_flag": "true"}
FILES = {
    "main.tf": VARIABLES,
    "override.tf": 'variable "overridden" { default = 2 }\n',
    "terraform.tfvars": (
        'layered = "tfvars"\nkept = null\n'
        'pools = { a = {}, b = { weight = null, zones = [1], disk = { iops = "3" }, extra = 1 } }\n'
    ),
    "terraform.tfvars.json": '{"layered": "json"}',
    "a.auto.tfvars.json": '{"layered": "auto ${x}"}',
    "pool.tftpl": "a  \n\n  %{~ for x in items ~}  \n\n  - ${x}\n%{ endfor ~}\n  c %%{d}\n",
}

# A capital letter stands for an expression: Text, Number, Bool, List, Map or Any.
_FORMS = {
    "T": """ "${T}-${N}" ; "${A}" ; "a ${~ T ~} b" ; "%{ if B }a%{ else }${T}%{ endif }"
        ; "%{ for x in L }${x},%{ endfor }" ; tostring(A) ; upper(T) ; lower(T) ; trimspace(T)
        ; join(T, L) ; format("%s-%d%%", T, N) ; replace(T, T, T) ; replace(T, "/(a)|b*/", "[$1]")
        ; indent(2, T) ; chomp(T) ; trimprefix(T, T) ; trimsuffix(T, T) ; substr(T, 1, N)
        ; jsonencode(A) ; yamlencode(M) ; yamlencode(L) ; base64encode(T) ; coalesce(T, T)
        ; (B ? T : N) ; templatefile("pool.tftpl", { items = L }) """,
    "N": """ (N + N) ; (N - N * N) ; (N / N) ; (N % N) ; (- N) ; length(L) ; length(M) ; length(T)
        ; tonumber(T) ; max(N, N) ; min(L...) ; ceil(N) ; floor(N) ; (B ? N : A) """,
    "B": """ (A == A) ; (L == L) ; (T != T) ; (N < N) ; (N >= N) ; (B && B) ; (B || B) ; (!B)
        ; contains(L, A) ; can(A) ; tobool(A) ; alltrue([B, B]) ; anytrue(L) ; startswith(T, T)
        ; endswith(T, T) ; strcontains(T, T) ; (M == M) """,
    "L": """ [A, A] ; [T, T, N] ; [M, M] ; concat(L, L) ; tolist(L) ; toset(L) ; split(T, T)
        ; keys(M) ; values(M) ; flatten([L, A]) ; distinct(L) ; compact(L) ; sort(L) ; range(N)
        ; slice(L, 0, N) ; [for x in L : x if B] ; [for k, v in M : [k, v]] ; (B ? L : L)
        ; [for k, v in L : k] ; coalescelist(L, L) ; setproduct(L, L) ; L[*]
        ; values(M)[*].weight """,
    "M": """ { a = A, b = A } ; { (T) = N } ; merge(M, M) ; merge(M, null) ; tomap(M) ; (B ? M : M)
        ; { for k, v in M : k => v if v != null } ; { for x in L : x => N... } ; zipmap(L, L)
        ; { for x in L : x => x } ; yamldecode(yamlencode(M)) ; jsondecode(jsonencode(M)) """,
    "A": """ try(A, A) ; lookup(M, "a", A) ; lookup(M, T) ; M.a ; M[T] ; L[N] ; element(L, N)
        ; one(L) ; coalesce(A, A) ; (B ? A : A) ; yamldecode(T) ; jsondecode(T) """,
}
LEAVES = {
    "T": r""" "a" ; "" ; "a,b" ; " b a\n" ; "1" ; "010" ; "true" ; "é<ß>" ; "on" ; "k: [y, 1.0]"
        ; var.count_text ; var.layered ; local.text ; local.flush ; var.pools.a.disk.size
        ; var.late_text ; "b${var.late_text}" """,
    "N": "0 ; 1 ; 2 ; 3 ; -7 ; 0.1 ; 1.50 ; 1e3 ; 0.8 ; var.limits.cpu ; var.overridden",
    "B": "true ; false ; var.flag ; true ; false ; var.late_flag",
    "L": """ [] ; ["b", "a"] ; [10, 9] ; var.sizes ; var.kept ; local.base.list ; var.pools.b.zones
        ; var.late_list """,
    "M": '{} ; { a = "x" } ; { a = 1, c = 2 } ; var.limits ; var.pools ; local.base ; var.pools.b',
    "A": "null ; var.pools.a.zones ; var.pools.a.disk.iops",
}


def choices(table: dict[str, str], kind: str) -> list[str]:
    return [form.strip() for form in table[kind].split(";")]


def expression(rng: random.Random, kind: str = "A", depth: int = 2) -> str:
    if rng.random() < (0.8 if kind == "A" else 0.06):
        kind = rng.choice("TNBLM")
    if depth == 0:
        return rng.choice(choices(LEAVES, kind))
    return "".join(
        expression(rng, char, rng.randrange(depth)) if char in _FORMS else char
        for char in rng.choice(choices(_FORMS, kind))
    )
