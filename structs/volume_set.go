package structs

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
)

// VolumeSet is the volumes of one index. They are on one node and move together, and outlive their application.
type VolumeSet struct {
	Application string `codec:"application"`
	Index       int    `codec:"index"`
	// Queue and User are those of the application that last had it, and decide who may use it.
	Queue string `codec:"queue"`
	User  string `codec:"user,omitempty"`
	VolumeCopy
	Volumes []StoredVolume `codec:"volumes"`
	// Presumed is set while the place is known only from a backup or a node's word, so that a later copy may take over.
	Presumed bool `codec:"presumed,omitempty"`
	// Misplaced is set if its application's constraints leave its node out.
	Misplaced bool `codec:"misplaced,omitempty"`
	// Request is a person's, until its move has ended one way or the other.
	Request *MoveRequest `codec:"request,omitempty"`
	Move    *VolumeMove  `codec:"move,omitempty"`
	// Former is the copy that it has moved from, which stays until the new one is in use.
	Former *VolumeCopy `codec:"former,omitempty"`
	// Failure is that of its latest move.
	Failure *MoveFailure `codec:"failure,omitempty"`
	RaftIndex
}

// VolumeCopy is one copy of a set. Each attempt to move makes a later generation, so no two share a directory.
type VolumeCopy struct {
	Node       string `codec:"node"`
	Generation int64  `codec:"generation"`
}

// StoredVolume is one volume of a set.
type StoredVolume struct {
	Name string `codec:"name"`
	// Serial tells it from a deleted one of the same name.
	Serial int64 `codec:"serial"`
	Size   Bytes `codec:"size,omitempty"`
	// Used is by its node's last report.
	Used Bytes `codec:"used,omitempty"`
	// Made is set once its node has made the directory, and from then on none is made in its place. Missing is set while that is gone.
	Made    bool `codec:"made,omitempty"`
	Missing bool `codec:"missing,omitempty"`
}

// Dir returns the name of its directory within a copy.
func (v StoredVolume) Dir() string { return fmt.Sprintf("%s.%d", v.Name, v.Serial) }

// IsOverSize reports whether it holds more than it may.
func (v StoredVolume) IsOverSize() bool { return v.Size != 0 && v.Used > v.Size }

// MoveRequest asks for a move. Without To, any other node will do.
type MoveRequest struct {
	To string `codec:"to,omitempty"`
}

// MoveStage is how far a move has come. It never goes back.
type MoveStage int

// The stages.
const (
	// MoveCopying copies while the container runs.
	MoveCopying MoveStage = iota
	// MoveCaughtUp has little left to copy, and waits for its turn to stop the container.
	MoveCaughtUp
	// MoveStopping waits for the container to end. From here on none is placed.
	MoveStopping
	// MoveFinishing copies the rest.
	MoveFinishing
)

// VolumeMove is an attempt to make a new copy of a set. It is shared with earlier forms of the record, so it is replaced and not changed.
type VolumeMove struct {
	VolumeCopy
	// Secret is known to the two nodes alone.
	Secret string `codec:"secret"`
	// Lease keeps room on the new node for the next container, and has the port on which that node receives.
	Lease Lease     `codec:"lease"`
	Stage MoveStage `codec:"stage,omitempty"`
	// Copied is how much of the set the new node has.
	Copied Bytes `codec:"copied,omitempty"`
}

// MovePort names the port of a move's lease. No template's can have such a name.
const MovePort = "(move)"

// MoveFailure says why a move was given up.
type MoveFailure struct {
	Node   string `codec:"node"`
	Reason string `codec:"reason"`
	// InARow spaces the attempts.
	InARow int  `codec:"in_a_row"`
	At     Time `codec:"at"`
}

// RetryAt returns when the next attempt may begin. f may be nil.
func (f *MoveFailure) RetryAt() Time {
	if f == nil {
		return 0
	}
	return f.At.Add(min(Second<<min(f.InARow, 16), 5*Minute))
}

// Name is as in "db/0".
func (s *VolumeSet) Name() string {
	return VolumeName{Application: s.Application, Index: &s.Index}.String()
}

// DirOf returns the name of a copy's directory on its node.
func (s *VolumeSet) DirOf(c VolumeCopy) string {
	return fmt.Sprintf("%s.%d.%d", s.Application, s.Index, c.Generation)
}

// Dir is DirOf for the copy that is in use.
func (s *VolumeSet) Dir() string { return s.DirOf(s.VolumeCopy) }

// Volume returns the one of that name.
func (s *VolumeSet) Volume(name string) (StoredVolume, bool) {
	if i := slices.IndexFunc(s.Volumes, func(v StoredVolume) bool { return v.Name == name }); i >= 0 {
		return s.Volumes[i], true
	}
	return StoredVolume{}, false
}

// Room returns how much is kept for the set, and how much it takes.
func (s *VolumeSet) Room() (reserved, used Bytes) {
	for _, v := range s.Volumes {
		reserved, used = reserved+v.Size, used+v.Used
	}
	return reserved, used
}

// IsFrozen reports whether a move keeps new containers from it.
func (s *VolumeSet) IsFrozen() bool { return s.Move != nil && s.Move.Stage >= MoveStopping }

// VolumeName names the volumes of an application, those of one index, or one of them: "db", "db/0" or "db/0/data".
type VolumeName struct {
	Application string `codec:"application"`
	Index       *int   `codec:"index,omitempty"`
	Volume      string `codec:"volume,omitempty"`
}

// ParseVolumeName reads any of the three forms.
func ParseVolumeName(text string) (name VolumeName, _ error) {
	parts := strings.Split(strings.TrimSuffix(text, "/"), "/")
	name.Application = parts[0]
	wellFormed := len(parts) <= 3 && dnsLabel.MatchString(parts[0])
	if len(parts) > 1 {
		index, err := strconv.ParseUint(parts[1], 10, 31)
		name.Index, wellFormed = new(int(index)), wellFormed && err == nil
	}
	if len(parts) > 2 {
		name.Volume, wellFormed = parts[2], wellFormed && partName.MatchString(parts[2])
	}
	if !wellFormed {
		return VolumeName{}, Errorf(Invalid, `%.200q names no volume; write it as in "db/0/data", as `+"`muster volume list`"+` does`, text)
	}
	return name, nil
}

func (n VolumeName) String() string {
	if n.Index == nil {
		return n.Application
	}
	return path.Join(n.Application, strconv.Itoa(*n.Index), n.Volume)
}

// Includes reports whether the name stands for a volume of a set.
func (n VolumeName) Includes(s *VolumeSet, v StoredVolume) bool {
	return n.Application == s.Application && (n.Index == nil || *n.Index == s.Index) && (n.Volume == "" || n.Volume == v.Name)
}

// NoSuchVolume is the error for a name that stands for none.
func NoSuchVolume(name VolumeName) error {
	return Errorf(NotFound, "there is no volume %s; `muster volume list` lists them", name)
}

// VolumeRemoval orders a node to remove a copy of a set, or one volume of that. Nothing else has a node remove any.
type VolumeRemoval struct {
	Node string `codec:"node"`
	// Dir is a path within the node's directory of volumes.
	Dir string `codec:"dir"`
	RaftIndex
}
