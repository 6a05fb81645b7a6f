#!/bin/sh
printf %s "$*" >"$PWD/scripted"
