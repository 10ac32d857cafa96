package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster-cluster/muster/internal/testutil"
)

const root = "../.."

func TestGeneratedTypesAreCurrent(t *testing.T) {
	files, err := generate(root)
	testutil.Must(t, err)
	for path, want := range files {
		if got, err := os.ReadFile(filepath.Join(root, path)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is not current; run `make types`", path)
		}
	}
}

func TestAMistakeInAListIsNamed(t *testing.T) {
	declared, err := readPackages(root, "structs")
	testutil.Must(t, err)
	for want, copies := range map[string][]typeCopy{
		"there is no type structs.Harbour": {{from: "structs.Harbour"}},
		"structs.Port has no field Speed":  {{from: "structs.Port", optional: "Speed"}},
		"structs.Port would both be Port":  {{from: "structs.Template", name: "Port"}},
	} {
		_, err := writeGo(&generator{declared: declared, copies: copies})
		testutil.ErrorContains(t, err, want)
	}
}
