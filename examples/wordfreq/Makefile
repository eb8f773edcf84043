CFLAGS = -O2 -Wall

wordfreq: wordfreq.c

check: wordfreq
	test "$$(echo 'the cat and the hat' | ./wordfreq | head -n 1)" = '2 the'

.PHONY: check
