# shellcheck shell=bash
# What the tests of pmuctl need.

TEST+=(qemu-user)
