package compose

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/interpolation"
	"github.com/compose-spec/compose-go/v2/transform"
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/compose-spec/compose-go/v2/validation"
	"github.com/go-viper/mapstructure/v2"
	"github.com/sirupsen/logrus"
)

// project is what the files say, once merged.
type project struct {
	budget
	name     string
	env      map[string]string
	services map[string]types.ServiceConfig
	secrets  map[string]types.FileObjectConfig
	configs  map[string]types.FileObjectConfig
	keys     *key
	// remarks are the warnings that Compose itself would give.
	remarks []string
}

// overrideFiles are what `docker compose` adds unasked.
var overrideFiles = []string{"compose.override.yaml", "compose.override.yml", "docker-compose.override.yaml", "docker-compose.override.yml"}

// load reads the project again if a secret is a variable, with a placeholder for its value. So that can be nowhere in the result.
func load(options Options) (*project, error) {
	files := map[string][]byte{}
	p, err := loadOnce(options, files)
	if err != nil {
		return nil, err
	}
	placeholders := map[string]string{}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(p.secrets))) {
		if variable := p.secrets[name].Environment; p.env[variable] != "" {
			placeholders[variable] = placeholderOf(name)
		}
	}
	if len(placeholders) == 0 {
		return p, nil
	}
	given := options.Env
	options.Env = map[string]string{}
	maps.Copy(options.Env, given)
	maps.Copy(options.Env, placeholders)
	return loadOnce(options, files)
}

func loadOnce(options Options, files map[string][]byte) (*project, error) {
	p := &project{budget: budget{files: files}, services: map[string]types.ServiceConfig{}}
	defer logrus.SetFormatter(logrus.StandardLogger().Formatter)
	logrus.SetFormatter(p)

	dir, err := filepath.Abs(filepath.Dir(options.Files[0]))
	if err != nil {
		return nil, err
	}
	if p.env, err = p.projectEnv(options.Env, dir, slices.DeleteFunc([]string{options.EnvFile}, func(path string) bool { return path == "" })); err != nil {
		return nil, err
	}
	if err := p.findName(dir, options.Files); err != nil {
		return nil, err
	}
	model, err := scope{budget: &p.budget, dir: dir, env: p.env}.merge(options.Files)
	if err != nil {
		return nil, err
	}
	if err := guard(strings.Join(options.Files, " and "), func() error { return p.adopt(model) }); err != nil {
		return nil, err
	}
	for _, name := range overrideFiles {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil && len(options.Files) == 1 && filepath.Base(options.Files[0]) != name {
			p.remarks = append(p.remarks, name+" is not read; name it after the first file to merge it")
		}
	}
	slices.Sort(p.remarks)
	p.remarks = slices.Compact(p.remarks)
	return p, nil
}

// Format takes what compose-go would log, such as that a variable is not set.
func (p *project) Format(entry *logrus.Entry) ([]byte, error) {
	p.remarks = append(p.remarks, entry.Message)
	return nil, nil
}

// findName comes before the rest, whose values may use the name.
func (p *project) findName(dir string, files []string) error {
	const variable = "COMPOSE_PROJECT_NAME"
	name := filepath.Base(dir)
	for _, file := range files {
		own := budget{files: p.files}
		text, err := own.readText(file)
		if err != nil {
			return err
		}
		documents, _ := own.parseYAML(text) // merging them says what is wrong
		for _, doc := range documents {
			named, _ := interpolation.Interpolate(mapping{"name": doc.content["name"]}, interpolation.Options{LookupValue: own.lookup(p.env)})
			given, _ := named["name"].(string)
			name = cmp.Or(given, name)
		}
	}
	p.name = cmp.Or(p.env[variable], strings.TrimLeft(strings.Map(func(r rune) rune {
		if isLowerOrDigit(r) || r == '-' || r == '_' {
			return r
		}
		return -1
	}, strings.ToLower(name)), "-_"), "compose")
	p.env[variable] = p.name
	return nil
}

func (p *project) adopt(model mapping) error {
	p.keys = keysOf(model)
	model, err := transform.SetDefaultValues(model)
	if err != nil {
		return err
	}
	if err := cmp.Or(decode(model["secrets"], &p.secrets), decode(model["configs"], &p.configs), validation.Validate(model)); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(within(model, "services"))) {
		var service types.ServiceConfig
		given := within(model, "services", name)
		for _, key := range slices.Sorted(maps.Keys(given)) {
			if err := guard("services."+name+"."+key, func() error { return decode(mapping{key: given[key]}, &service) }); err != nil {
				return err
			}
		}
		service.Name = name
		p.services[name] = service
	}
	return nil
}

// decode fills one of compose-go's types. It takes text for a number, which is what a variable leaves.
func decode[T any](value any, into *T) error {
	decoder, err := mapstructure.NewDecoder(&mapstructure.DecoderConfig{
		Result: into, TagName: "yaml", Squash: true, WeaklyTypedInput: true, DecodeHook: decodeSpecial,
		MatchName: func(key, field string) bool { return key == field },
	})
	if err != nil {
		return err
	}
	err = decoder.Decode(value)
	if first, ok := errors.AsType[*mapstructure.DecodeError](err); ok {
		return first
	}
	return err
}

func decodeSpecial(from, to reflect.Value) (any, error) {
	target := reflect.New(to.Type())
	if own, ok := target.Interface().(interface{ DecodeMapstructure(any) error }); ok {
		err := own.DecodeMapstructure(from.Interface())
		return target.Elem().Interface(), err
	}
	if to.Kind() != reflect.Bool || from.Kind() != reflect.String {
		return from.Interface(), nil
	}
	switch strings.ToLower(from.String()) {
	case "true", "yes", "y", "on":
		return true, nil
	case "false", "no", "n", "off":
		return false, nil
	}
	return nil, fmt.Errorf("%q is neither true nor false", from.String())
}
