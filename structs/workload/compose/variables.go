package compose

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"strings"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/types"
)

// lookup returns a variable from the first of the sets that has it. Once the budget is spent, values are empty.
func (b *budget) lookup(sets ...map[string]string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		for _, set := range sets {
			if value, ok := set[name]; ok {
				if b.spend(0, len(value)) != nil {
					return "", true
				}
				return value, true
			}
		}
		return "", false
	}
}

// readEnvFile adds a file's variables to vars. Its values may use those of known, and then those of vars.
func (b *budget) readEnvFile(file types.EnvFile, vars map[string]string, known ...map[string]string) error {
	text, err := b.readText(file.Path)
	if err != nil {
		if errors.Is(err, fs.ErrNotExist) && !bool(file.Required) {
			return nil
		}
		return err
	}
	lookup := b.lookup(append(known, vars)...)
	if file.Format == "raw" {
		readRawEnv(string(text), vars, lookup)
	} else {
		err = dotenv.ParseWithFormat(bytes.NewReader(text), file.Path, vars, lookup, file.Format)
	}
	return cmp.Or(b.spend(0, 0), err)
}

// readRawEnv reads the format of `docker run --env-file`, in which quotes and dollars mean nothing.
func readRawEnv(text string, vars map[string]string, lookup func(string) (string, bool)) {
	for line := range strings.Lines(text) {
		name, value, ok := strings.Cut(strings.TrimLeft(strings.TrimRight(line, "\r\n"), " \t"), "=")
		if !ok {
			value, ok = lookup(name)
		}
		if ok && !strings.HasPrefix(name, "#") {
			vars[name] = value
		}
	}
}

// projectEnv returns the variables for interpolation: those given, and then those of the files, or else of the directory's .env.
func (b *budget) projectEnv(given map[string]string, dir string, files []string) (map[string]string, error) {
	vars, required := map[string]string{}, len(files) > 0
	if !required && !isDir(filepath.Join(dir, ".env")) { // a virtualenv may have that name
		files = []string{filepath.Join(dir, ".env")}
	}
	for _, path := range files {
		if err := b.readEnvFile(types.EnvFile{Path: path, Required: types.OptOut(required)}, vars, given); err != nil {
			return nil, err
		}
	}
	maps.Copy(vars, given)
	return vars, nil
}

// environmentOf returns what a service's containers are given. A name with no value takes the project's, or is left unset.
func (p *project) environmentOf(s types.ServiceConfig) (map[string]string, error) {
	own := s.Environment.Resolve(p.lookup(p.env))
	vars, set := map[string]string{}, own.ToMapping()
	for _, file := range s.EnvFiles {
		if err := p.readEnvFile(file, vars, p.env, set); err != nil {
			return nil, fmt.Errorf("services.%s.env_file: %w", s.Name, err)
		}
	}
	for name := range own {
		delete(vars, name)
	}
	maps.Copy(vars, set)
	return vars, p.spend(len(vars), 0)
}
