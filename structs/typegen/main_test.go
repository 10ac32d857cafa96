package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const root = "../.."

func TestGeneratedTypesAreCurrent(t *testing.T) {
	files, err := generate(root)
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range files {
		if got, err := os.ReadFile(filepath.Join(root, path)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is not current; run `make types`", path)
		}
	}
}

func TestAMistakeInAListIsNamed(t *testing.T) {
	declared, err := readPackages(root, "structs")
	if err != nil {
		t.Fatal(err)
	}
	for want, copies := range map[string][]typeCopy{
		"there is no type structs.Harbour": {{from: "structs.Harbour"}},
		"structs.Port has no field Speed":  {{from: "structs.Port", optional: "Speed"}},
		"structs.Port would both be Port":  {{from: "structs.Template", name: "Port"}},
	} {
		if _, err := writeGo(&generator{declared: declared, copies: copies}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
