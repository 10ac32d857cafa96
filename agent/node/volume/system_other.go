//go:build !linux

package volume

import (
	"archive/tar"
	"errors"
	"os"
	"syscall"
)

func nextData(*os.File, int64) (int64, error) { return 0, errors.ErrUnsupported }

func punchHole(*os.File, int64, int64) error { return errors.ErrUnsupported }

func stampOf(*os.File, *tar.Header, bool) (stamp, error) { return stamp{}, errors.ErrUnsupported }

func limitStalls(string, string, syscall.RawConn) error { return nil }
