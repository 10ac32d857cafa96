//go:build soak

package main

import "testing"

func TestEveryTrialRuns(t *testing.T) { tryTrials(t, false) }
