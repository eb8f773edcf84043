#!/bin/sh
awk -F, '$2 == "paid" { sum += $3 } END { print sum }' orders.csv > total.txt
