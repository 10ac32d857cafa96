package unpack

import (
	"archive/tar"
	"archive/zip"
	"fmt"
	"io"
	"io/fs"
	"strings"
)

const (
	maxLinkBytes = 4096
	// creatorDOS marks an entry that was made on Windows.
	creatorDOS = 0
)

// Zip extracts an archive by the same rules as Tar.
func Zip(archive io.ReaderAt, size int64, dir string, limit int64) error {
	entries, err := zip.NewReader(archive, size)
	if err != nil {
		return fmt.Errorf("read it as a zip: %w", err)
	}
	return fill(dir, limit, func(t *tree) error {
		for _, entry := range entries.File {
			if err := t.addZipped(entry); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *tree) addZipped(entry *zip.File) error {
	content, err := entry.Open()
	if err != nil {
		return fmt.Errorf("entry %q: %w", entry.Name, err)
	}
	defer content.Close()
	var target []byte
	if entry.Mode()&fs.ModeSymlink != 0 {
		if target, err = io.ReadAll(io.LimitReader(content, maxLinkBytes)); err != nil {
			return fmt.Errorf("entry %q: %w", entry.Name, err)
		}
	}
	header, err := tar.FileInfoHeader(entry.FileInfo(), string(target))
	if err != nil {
		return fmt.Errorf("entry %q: %w", entry.Name, err)
	}
	header.Name = entry.Name
	if entry.CreatorVersion>>8 == creatorDOS { // Windows PowerShell writes its own separator
		header.Name = strings.ReplaceAll(entry.Name, `\`, "/")
		if strings.HasSuffix(header.Name, "/") {
			header.Typeflag = tar.TypeDir
		}
	}
	return t.add(header, content)
}
