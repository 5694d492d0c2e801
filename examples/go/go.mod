module tables

go 1.21
