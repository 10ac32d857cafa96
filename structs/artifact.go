package structs

import (
	"cmp"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Limits of a template's files. MaxFileBytes is for all inline files and values from KV together.
const (
	MaxFiles     = 64
	MaxFileBytes = 1 << 20
)

// Format says how an artifact is unpacked.
type Format string

// The formats. A tar may be compressed with gzip, bzip2 or zstd.
const (
	FormatFile Format = "file"
	FormatTar  Format = "tar"
	FormatZip  Format = "zip"
)

// Artifact is a download that each container finds in its home.
type Artifact struct {
	// Path is the file, or the directory into which an archive is unpacked.
	Path string `codec:"path"`
	URL  string `codec:"url"`
	// Checksum is "sha256:" and the download's hash.
	Checksum string `codec:"checksum"`
	// Format is "file", "tar" or "zip". By default it follows from the URL.
	Format Format `codec:"format"`
	// Stamp takes the place of Checksum for Hadoop's clients, which give none.
	Stamp *Stamp `codec:"stamp,omitempty" json:"-"`
}

// Stamp tells one version of a download from another without reading it.
type Stamp struct {
	// Modified is when a file was, in milliseconds. One that has changed since is refused.
	Modified int64 `codec:"modified,omitempty"`
	// Scope keeps a cached copy from those who give another.
	Scope string `codec:"scope,omitempty"`
	// Revisited is set if the container looks the file up at its URL too, so that its account must reach it.
	Revisited bool `codec:"revisited,omitempty"`
}

// File is written to each container's home, or to a full path in its image. It has Content, or the value of the key KV, or that of Secret.
type File struct {
	Path       string `codec:"path"`
	Content    string `codec:"content,omitempty" json:",omitempty" setting:",zero"`
	KV         string `codec:"kv,omitempty" json:",omitempty"`
	Secret     string `codec:"secret,omitempty" json:",omitempty" since:"2" feature:"secrets, templates and policies"`
	Executable bool   `codec:"executable,omitempty" json:",omitempty"`
	// Mode is its permissions in octal, such as "0640".
	Mode string `codec:"mode,omitempty" json:",omitempty" since:"2" feature:"process settings"`
	// Link is set on a node, if the file is to be a link to that path.
	Link string `codec:"-" json:"-"`
}

// IsInImage reports whether the file's place is in the image, and not in the home.
func (f File) IsInImage() bool { return path.IsAbs(f.Path) }

// ModeOf returns the permissions of one of the template's files. All may read it in an
// image, whose entry point may change users, and whose files no other container can reach.
func (t *Template) ModeOf(file File) fs.FileMode {
	if mode, err := strconv.ParseUint(file.Mode, 8, 9); err == nil {
		return fs.FileMode(mode)
	}
	mode := fs.FileMode(0o644)
	if file.Executable {
		mode = 0o755
	}
	if t.Image == "" {
		mode &= 0o700
	}
	return mode
}

var (
	fileMode     = regexp.MustCompile(`^0?[0-7]{3}$`)
	sha256Digest = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
	tarName      = regexp.MustCompile(`(?i)\.(tar(\.\w+)?|tgz|tbz2?|tzst)$`)
)

// FilePath returns the path that a file URL names. ok is false for any other text.
func FilePath(fileURL string) (_ string, ok bool) {
	u, err := url.Parse(fileURL)
	if err != nil || u.Scheme != "file" || u.Host != "" || !isAbsolute(u.Path) {
		return "", false
	}
	return u.Path, true
}

func isAbsolute(p string) bool {
	return path.IsAbs(p) && path.Clean(p) == p && !strings.ContainsRune(p, 0)
}

func isWithinHome(p string) bool { return p == "." || p != "" && isAbsolute("/"+p) }

func (a *Artifact) fillDefaults() {
	a.Checksum, a.Format = strings.ToLower(a.Checksum), keyword(a.Format, "")
	switch u, err := url.Parse(a.URL); {
	case a.Format != "" || err != nil:
	case tarName.MatchString(u.Path):
		a.Format = FormatTar
	case strings.EqualFold(path.Ext(u.Path), ".zip"):
		a.Format = FormatZip
	default:
		a.Format = FormatFile
	}
}

const homeRule = `give a path within the container's home, such as "conf/app"`

func (a *Artifact) validate() error {
	at := func(names ...string) FieldPath { return append(FieldPath{"artifact", a.Path}, names...) }
	_, isFile := FilePath(a.URL)
	switch u, err := url.Parse(a.URL); {
	case err != nil || !isFile && (u.Scheme != "http" && u.Scheme != "https" || u.Host == ""):
		return at("url").Refuse("write one that starts with https://, http:// or file:///")
	case a.Stamp == nil && !sha256Digest.MatchString(a.Checksum):
		return at("checksum").Refuse(`write "sha256:" and the 64 digits that sha256sum prints`)
	case a.Format != FormatFile && a.Format != FormatTar && a.Format != FormatZip:
		return at("format").Refuse(`%q is not "file", "tar" or "zip"`, a.Format)
	case !isWithinHome(a.Path) || a.Path == "." && a.Format == FormatFile:
		return at().Refuse(homeRule)
	}
	return nil
}

// allFiles includes the rendered ones, last.
func (t *Template) allFiles() []File {
	return slices.Concat(t.Files, Each(t.Templates, FileTemplate.File))
}

func (t *Template) validateFiles() error {
	if n := len(t.Artifacts) + len(t.Files) + len(t.Templates); n > MaxFiles {
		return FieldPath{"file"}.Refuse("there are %d files, templates and artifacts; the limit is %d", n, MaxFiles)
	}
	for _, artifact := range t.Artifacts {
		if err := artifact.validate(); err != nil {
			return err
		}
	}
	files := t.allFiles()
	for i, file := range files {
		at := FieldPath{"file", file.Path}
		if i >= len(t.Files) {
			at[0] = "template"
		}
		switch {
		case t.Image == "" && (!isWithinHome(file.Path) || file.Path == "."):
			return at.Refuse(homeRule)
		case !isWithinHome(file.Path) && !isAbsolute(file.Path) || file.Path == "." || file.Path == "/":
			return at.Refuse(homeRule + `, or a full path in the image, such as "/etc/app.conf"`)
		case file.IsInImage() && t.mountOver(file.Path) != "":
			return at.Refuse("the mount on %s would hide it; give a path outside that, or one relative to the home", t.mountOver(file.Path))
		case file.Mode != "" && !fileMode.MatchString(file.Mode):
			return append(at, "mode").Refuse(`%q is not permissions in octal, such as "0640"`, file.Mode)
		case file.Mode != "" && file.Executable:
			return at.Refuse("give either mode or executable")
		case slices.ContainsFunc(files[:i], func(f File) bool { return f.Path == file.Path }):
			return at.Refuse("two files have this path; remove one")
		case file.KV != "" && file.Content != "":
			return at.Refuse("give either content or kv")
		case file.Secret != "" && file.KV+file.Content != "":
			return at.Refuse("give only one of content, kv and secret")
		case file.Secret != "" && ValidateSecretName(file.Secret) != nil:
			return append(at, "secret").Refuse("%v", ValidateSecretName(file.Secret))
		}
	}
	return t.validateFileBytes()
}

func (t *Template) validateFileBytes() error {
	size := 0
	for _, file := range t.Files {
		size += len(file.Content)
	}
	for _, f := range t.Templates {
		size += len(f.Content)
	}
	for _, value := range t.Resolved.Values {
		size += len(value)
	}
	if size > MaxFileBytes {
		return FieldPath{"file"}.Refuse("files and values from KV take %d bytes; the limit is %d, so make the largest an artifact", size, MaxFileBytes)
	}
	return nil
}

// ContentOf returns what one of the template's files holds.
func (t *Template) ContentOf(file File) string {
	return cmp.Or(t.Resolved.Values[file.KV], file.Content)
}

// FillsHome reports whether the template puts anything in a container's home.
func (t *Template) FillsHome() bool {
	return len(t.Artifacts) > 0 || slices.ContainsFunc(t.Files, func(f File) bool { return !f.IsInImage() })
}
