module {{name}}-plugin

go 1.21
