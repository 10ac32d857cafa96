package hcl1

import (
	"os"
	"path/filepath"
	"strings"
)

// EachFile calls read with path or, if that is a directory, with its .hcl and .json files by name, until one fails.
func EachFile(path string, read func(path string) error) error {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return read(path)
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if ext := strings.ToLower(filepath.Ext(entry.Name())); err == nil && !entry.IsDir() && (ext == ".hcl" || ext == ".json") {
			err = read(filepath.Join(path, entry.Name()))
		}
	}
	return err
}
