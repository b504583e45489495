package gla
