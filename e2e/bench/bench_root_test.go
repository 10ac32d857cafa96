//go:build root

package main

import "testing"

func TestTheTrialsOfImagesAndTheMeshRun(t *testing.T) { tryTrials(t, true) }
