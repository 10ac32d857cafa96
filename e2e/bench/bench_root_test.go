//go:build root

package main

import "testing"

func TestTheTrialsOfImagesRun(t *testing.T) { tryTrials(t, true) }
