package keys

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-cluster/muster/internal/atomicfile"
	"github.com/muster-cluster/muster/internal/textfile"
)

// A key file is a header and a line for each generation, with '#' before comments:
//
//	muster-key 1 server
//	active   BASE64
//	previous BASE64
//
// Version 2 adds any number of "retired" lines. A file without them is written as version 1.
const (
	magic        = "muster-key"
	fileVersion  = 2
	maxFileBytes = 64 << 10

	roleServer = "server"
	roleNode   = "node"

	retiredState = "retired"
)

var states = []string{"active", "next", "previous"}

var errNotAKey = errors.New("this is not a key file; give the server.key or node.key that `muster keygen` wrote")

// Load reads a key file, unless other users could too.
func Load(path string) (*Ring, error) {
	text, err := textfile.Read(path, maxFileBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; `muster keygen -out DIR` writes a new cluster's keys", err)
	} else if err != nil {
		return nil, err
	}
	ring, err := parse(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if mode := info.Mode().Perm(); mode&0o077 != 0 && runtime.GOOS != "windows" {
		return nil, fmt.Errorf("%s is open to other users (mode %04o); run: chmod 600 %s", path, mode, shellWord(path))
	}
	return ring, nil
}

func shellWord(text string) string {
	if !strings.ContainsAny(text, " \t\n'\"\\$`&|;<>()*?[]{}~#!") {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// parse never quotes the text in an error, since any of it may be secret.
func parse(text string) (*Ring, error) {
	var (
		role    string
		found   [3]*generation
		retired []WrappingKey
	)
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		if role == "" {
			var err error
			if role, err = parseHeader(words); err != nil {
				return nil, err
			}
			continue
		}
		state, g := slices.Index(states, words[0]), parseGeneration(role, words[len(words)-1])
		switch {
		case words[0] == retiredState && len(words) == 2 && g != nil && role == roleServer:
			retired = append(retired, g.stored())
			continue
		case state < 0 || len(words) != 2 || g == nil:
			return nil, fmt.Errorf("line %d is damaged; copy the file again", i+1)
		case found[state] != nil:
			return nil, fmt.Errorf("line %d is a second %s key; copy the file again", i+1, states[state])
		}
		found[state] = g
	}
	switch {
	case role == "":
		return nil, errNotAKey
	case found[0] == nil:
		return nil, errors.New("it has no active key; copy the file again")
	}
	ring := newRing(found[0], found[1], found[2])
	ring.retired = retired
	return ring, nil
}

func parseHeader(words []string) (role string, _ error) {
	if len(words) < 2 || words[0] != magic {
		return "", errNotAKey
	}
	switch version, _ := strconv.Atoi(words[1]); {
	case version > fileVersion:
		return "", fmt.Errorf("it has format %d, and this build knows up to %d; run a newer muster", version, fileVersion)
	case version < 1 || len(words) != 3 || words[2] != roleServer && words[2] != roleNode:
		return "", errNotAKey
	}
	return words[2], nil
}

// parseGeneration returns nil for a word that is damaged.
func parseGeneration(role, word string) *generation {
	size := secretBytes
	if role == roleNode {
		size += ed25519.PublicKeySize
	}
	data, err := base64.RawURLEncoding.DecodeString(word)
	switch {
	case err != nil || len(data) < size || encode(data[:size]) != word:
		return nil
	case role == roleServer:
		return serverGeneration(data[:size])
	}
	return nodeGeneration(data[:secretBytes], data[secretBytes:size])
}

// encode adds a checksum, without which a damaged key would be that of another cluster.
func encode(data []byte) string {
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(slices.Clone(data), crc32.ChecksumIEEE(data)))
}

// File returns the ring as Load reads it.
func (r *Ring) File() []byte {
	role, power := roleNode, "can add nodes to the cluster"
	if r.IsServer() {
		role, power = roleServer, "owns the cluster"
	}
	version := 1
	if len(r.retired) > 0 {
		version = fileVersion
	}
	var file bytes.Buffer
	fmt.Fprintf(&file, "# Keep this secret: whoever has it %s.\n%s %d %s\n", power, magic, version, role)
	for i, g := range []*generation{r.active, r.next, r.previous} {
		if g != nil {
			fmt.Fprintf(&file, "%-8s %s # %s\n", states[i], encode(g.stored()), g.id())
		}
	}
	for _, key := range r.retired {
		fmt.Fprintf(&file, "%-8s %s # opens old secrets\n", retiredState, encode(key))
	}
	return file.Bytes()
}

// LoadOwnKey reads the key to which the node's name is bound, and makes it at the first start.
func LoadOwnKey(path string) (*ecdsa.PrivateKey, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		key := NewOwnKey()
		return key, atomicfile.WriteFile(path, EncodeOwnKey(key))
	} else if err != nil {
		return nil, err
	}
	key, err := DecodeOwnKey(data)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w; restore it, or delete it and run `muster remove -free-name` for this node", path, err)
	}
	return key, nil
}
