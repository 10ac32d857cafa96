package structs

// Limits of a backup that is restored.
const (
	MaxBackupPieceBytes = 1 << 20
	MaxBackupBytes      = 2 << 30
)

// BackupPiece is part of a backup, on its way from or to the leader.
type BackupPiece struct {
	// Upload names the restore that the piece is for.
	Upload string `codec:"upload,omitempty"`
	Offset int64  `codec:"offset,omitempty"`
	Data   []byte `codec:"data,omitempty"`
	// Index is that of the state that is being saved.
	Index uint64 `codec:"index,omitempty"`
}

// Normalize checks a piece that is uploaded.
func (p *BackupPiece) Normalize() error {
	if len(p.Data) > MaxBackupPieceBytes || p.Offset+int64(len(p.Data)) > MaxBackupBytes {
		return Errorf(TooLarge, "the snapshot is larger than the limit of %s", Bytes(MaxBackupBytes))
	}
	return ValidateName("upload", p.Upload)
}
