package wire

import "github.com/muster-cluster/muster/structs"

// VolumeQuery selects one application's volumes, or all if it names none.
type VolumeQuery struct {
	Application string `codec:"application,omitempty"`
}

// VolumeChange is a person's order about volumes.
type VolumeChange struct {
	Name structs.VolumeName `codec:"name"`
	// Node is where they are to move to, or be made. Without it, the leader picks.
	Node string `codec:"node,omitempty"`
	// Force deletes one that is in use, or whose node is silent.
	Force bool `codec:"force,omitempty"`
	// Cancel calls off a move.
	Cancel bool `codec:"cancel,omitempty"`
}

// Normalize checks the name.
func (c *VolumeChange) Normalize() error {
	_, err := structs.ParseVolumeName(c.Name.String())
	return err
}

// MoveStep has the move of one set take its next step, if one is due.
type MoveStep struct {
	Application string `codec:"application"`
	Index       int    `codec:"index"`
	// Secret is random, for a move that begins.
	Secret string `codec:"secret"`
}

// VolumeOrder says what one directory of a node's volumes is. With neither Set nor Remove, the leader no longer speaks of it, and the node leaves it alone.
type VolumeOrder struct {
	Dir string `codec:"dir"`
	// Set is the record of which this is the copy in use, or the one that a move makes.
	Set    *structs.VolumeSet `codec:"set,omitempty"`
	Remove bool               `codec:"remove,omitempty"`
	// Address is where a move's new node listens, and PeerKey the fingerprint of the other node's key on a cluster that has keys.
	Address string `codec:"address,omitempty"`
	PeerKey string `codec:"peer_key,omitempty"`
	// Template is what is to run on the new node, which fetches its images meanwhile.
	Template *structs.Template `codec:"template,omitempty"`
	Login    *structs.Login    `codec:"login,omitempty"`
}

// IsIncoming reports whether the directory is the one that a move makes.
func (o VolumeOrder) IsIncoming() bool { return o.Set != nil && o.Dir != o.Set.Dir() }

// MaxVolumeReportItems bounds each list of a VolumeReport.
const MaxVolumeReportItems = 256

// VolumeReport is a node's news of its volumes. Each item names a copy, so a late or repeated one does no harm.
type VolumeReport struct {
	Node   string      `codec:"node"`
	Copies []CopyState `codec:"copies,omitempty"`
	// Found are copies that the leader has not spoken of.
	Found   []structs.VolumeSet `codec:"found,omitempty"`
	Removed []string            `codec:"removed,omitempty"`
	Move    *MoveProgress       `codec:"move,omitempty"`
}

// CopyState is what a node has of a set.
type CopyState struct {
	Dir string `codec:"dir"`
	// Volumes has those that the node was told of, each with Missing and Used.
	Volumes []structs.StoredVolume `codec:"volumes,omitempty"`
}

// MoveProgress is news of the move that makes the copy Dir.
type MoveProgress struct {
	Dir    string        `codec:"dir"`
	Copied structs.Bytes `codec:"copied,omitempty"`
	// CaughtUp means that little is left. Complete means that the new copy is whole, verified and on disk.
	CaughtUp bool   `codec:"caught_up,omitempty"`
	Complete bool   `codec:"complete,omitempty"`
	Failure  string `codec:"failure,omitempty"`
}

// Normalize checks the report.
func (r *VolumeReport) Normalize() error {
	if n := max(len(r.Copies), len(r.Found), len(r.Removed)); n > MaxVolumeReportItems {
		return structs.Errorf(structs.TooLarge, "node %q reports %d volumes at once; the limit is %d", r.Node, n, MaxVolumeReportItems)
	}
	for i := range r.Found {
		for _, v := range r.Found[i].Volumes {
			if _, err := structs.ParseVolumeName(r.Found[i].Name() + "/" + v.Name); err != nil {
				return err
			}
		}
	}
	if r.Move != nil {
		r.Move.Failure = structs.TrimOutput(r.Move.Failure)
	}
	return structs.ValidateName("node", r.Node)
}
