package httpapi

import (
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/wire"
)

var _ = declare([]route{
	{"GET /v1/snapshot", byServers, saveSnapshot},
	// The right is checked here too, so that a refused caller's body is never read.
	{"PUT /v1/snapshot?revive", func(c *call) error { return c.need(acl.ACL, "", acl.Write) }, restoreSnapshot},
}...)

// restoreTimeout lets the leader read a large snapshot twice: to try it, and to restore it.
const restoreTimeout = 10 * time.Minute

func saveSnapshot(c *call) error {
	began := false
	err := rpc.SaveBackup.Follow(c.ctx, c.Client, &structs.None{}, func(piece wire.BackupPiece) error {
		if !began {
			began = true
			c.w.Header().Set("Content-Type", "application/x-gzip")
			c.w.Header().Set("X-Consul-Index", strconv.FormatUint(piece.Index, 10))
		}
		_, err := c.w.Write(piece.Data)
		return err
	})
	if err != nil && began {
		panic(http.ErrAbortHandler) // so that nobody takes the part for the whole
	}
	return err
}

func restoreSnapshot(c *call) error {
	if c.r.ContentLength > wire.MaxBackupBytes {
		return unreadable(&http.MaxBytesError{Limit: wire.MaxBackupBytes})
	}
	upload, revive := rand.Text(), c.boolean("revive")
	if c.err != nil {
		return c.err
	}
	err := c.upload(upload)
	if err == nil {
		c.ctx = rpc.WithTimeout(c.ctx, restoreTimeout)
		err = write(c, rpc.RestoreBackup, &wire.Restoring{Upload: upload, Revive: revive})
	}
	if err != nil {
		// If this fails too, the pieces are reaped.
		_, _ = rpc.UploadBackup.Call(context.WithoutCancel(c.ctx), c.Client, &wire.BackupPiece{Upload: upload})
	}
	return err
}

func (c *call) upload(name string) error {
	control := http.NewResponseController(c.w)
	for offset := int64(0); ; {
		_ = control.SetReadDeadline(time.Now().Add(bodyTimeout)) // it fails only on a closed connection, as the read then will
		data, err := io.ReadAll(io.LimitReader(c.r.Body, wire.MaxBackupPieceBytes))
		if err != nil {
			return unreadable(err)
		} else if len(data) == 0 {
			return control.SetReadDeadline(time.Time{})
		}
		if _, err := rpc.UploadBackup.Call(c.ctx, c.Client, &wire.BackupPiece{Upload: name, Offset: offset, Data: data}); err != nil {
			return err
		}
		offset += int64(len(data))
	}
}
