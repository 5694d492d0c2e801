# `toolcell build` makes the plugin. This tests the same command, built for this machine.

.PHONY: test
test: .native
	test "$$(echo '{"name": "Ada"}' | ./.native call starter_greet)" = 'Hello, Ada!'
	! echo '{"name": ""}' | ./.native call starter_greet 2>/dev/null

.native: $(wildcard *.c *.h)
	$(CC) -Wall -Wextra $(CFLAGS) $(wildcard *.c) -o $@
