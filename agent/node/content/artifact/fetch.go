// Package artifact downloads files and archives into a node's store, and populates a
// container's home with them.
package artifact

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"

	"github.com/muster-cluster/muster/agent/node/content"
	"github.com/muster-cluster/muster/agent/node/content/unpack"
	"github.com/muster-cluster/muster/agent/node/hostpath"
	"github.com/muster-cluster/muster/internal/download"
	"github.com/muster-cluster/muster/structs"
)

// fileName is the one name in the entry of an artifact that is not an archive.
const fileName = "file"

// Fetcher gets artifacts for one container.
type Fetcher struct {
	Store *content.Store
	// Roots are where file URLs may lead.
	Roots    structs.PathAccess
	Progress *content.Progress
	// MayLink is set if the container can only read what the agent owns.
	MayLink bool
}

// Fetch returns the artifact's file, or the directory that it is unpacked in. That is
// shared and must not be changed. It stays until the store releases the holder.
func (f Fetcher) Fetch(ctx context.Context, holder string, a structs.Artifact) (string, error) {
	dir, err := f.get(ctx, holder, a)
	if err != nil {
		return "", fmt.Errorf("artifact %q: %w", a.Path, err)
	}
	if a.Format == structs.FormatFile {
		return filepath.Join(dir, fileName), nil
	}
	return dir, nil
}

func (f Fetcher) get(ctx context.Context, holder string, a structs.Artifact) (dir string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, content.FillTimeout)
	defer cancel()
	source, err := url.Parse(a.URL)
	if err != nil {
		return "", errors.Unwrap(err)
	}
	key := f.keyOf(a)
	unlock, err := f.Store.Lock(ctx, key)
	if err != nil {
		return "", fmt.Errorf("wait for another container's download of it: %w", err)
	}
	defer unlock()
	f.Progress.Begin("fetching its artifacts (" + a.Path + ")")
	err = f.Progress.Retry(ctx, func() (err error) {
		dir, err = f.Store.Get(ctx, holder, key, source.Host, func(ctx context.Context, dir string) error { return f.fill(ctx, a, dir) })
		return err
	})
	return dir, err
}

// keyOf covers the whole URL, any part of which may be the login, and for a file what the queue may not reach.
func (f Fetcher) keyOf(a structs.Artifact) string {
	parts := []string{a.URL, a.Checksum}
	if a.Stamp != nil {
		parts = append(parts, fmt.Sprint(a.Stamp.Modified), a.Stamp.Scope)
	}
	if _, isFile := structs.FilePath(a.URL); isFile {
		parts = append(parts, f.Roots.Closed...)
	}
	return content.Key(string(a.Format), parts...)
}

// fill unpacks nothing before its checksum is known to be right.
func (f Fetcher) fill(ctx context.Context, a structs.Artifact, dir string) error {
	file, err := os.OpenFile(filepath.Join(dir, fileName), os.O_RDWR|os.O_CREATE, 0o755)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := f.download(ctx, a, file)
	if err != nil || a.Format == structs.FormatFile {
		return cmp.Or(err, file.Chmod(0o755)) // whatever the umask, as others may get a link to it
	}
	if err := os.Remove(file.Name()); err != nil {
		return err
	}
	if a.Format == structs.FormatZip {
		return unpack.Zip(file, size, dir, f.Store.Limit)
	}
	archive, err := unpack.Decompress(io.NewSectionReader(file, 0, size))
	if err != nil {
		return err
	}
	defer archive.Close()
	return unpack.Tar(archive, dir, f.Store.Limit)
}

func (f Fetcher) download(ctx context.Context, a structs.Artifact, to io.Writer) (int64, error) {
	source, expected, err := f.open(ctx, a.URL)
	if err != nil {
		return 0, err
	}
	defer source.Close()
	hash, meter := sha256.New(), &content.Meter{Progress: f.Progress}
	f.Progress.Add(0, expected)
	defer func() { f.Progress.Add(-meter.Bytes, -expected) }()
	size, err := io.Copy(io.MultiWriter(to, hash, meter), io.LimitReader(source, f.Store.Limit+1))
	switch checksum := fmt.Sprintf("sha256:%x", hash.Sum(nil)); {
	case err != nil:
		return 0, fmt.Errorf("after %d bytes: %w", size, err)
	case size > f.Store.Limit:
		return 0, fmt.Errorf("it is larger than %s, the agent's -cache-size", structs.Bytes(f.Store.Limit))
	case a.Stamp != nil:
		return size, checkStamp(source, a.Stamp)
	case checksum != a.Checksum:
		return 0, fmt.Errorf("its checksum is %s, not %s", checksum, a.Checksum)
	}
	return size, nil
}

// checkStamp passes a download by HTTP, for which Hadoop's clients know no time.
func checkStamp(source io.Reader, stamp *structs.Stamp) error {
	file, isFile := source.(*os.File)
	if !isFile {
		return nil
	}
	info, err := file.Stat()
	if err == nil && info.ModTime().UnixMilli() != stamp.Modified {
		return fmt.Errorf("it has changed since it was submitted: its time is %d, not %d; submit it again", info.ModTime().UnixMilli(), stamp.Modified)
	}
	return err
}

var client = &http.Client{Transport: download.Transport{Base: http.DefaultTransport, Stall: download.DefaultStall}}

// open names only the host in an error. The rest of a URL may be a secret, and more people see a failure than a template.
// The size is 0 if it is not known.
func (f Fetcher) open(ctx context.Context, address string) (_ io.ReadCloser, size int64, _ error) {
	if path, ok := structs.FilePath(address); ok {
		file, err := hostpath.OpenRegular(f.Roots, path)
		return file, 0, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, 0, errors.Unwrap(err)
	}
	req.Header.Set("Accept-Encoding", "identity") // or a .tar.gz may arrive decompressed, with another checksum
	req.Close = true
	resp, err := client.Do(req)
	if err != nil {
		return nil, 0, errors.Unwrap(err)
	}
	if resp.StatusCode != http.StatusOK {
		resp.Body.Close()
		return nil, 0, fmt.Errorf("%s answers %s", req.URL.Host, resp.Status)
	}
	return resp.Body, max(resp.ContentLength, 0), nil
}
