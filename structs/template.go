package structs

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Defaults of a template.
const (
	DefaultCPU           = Core / 10
	DefaultMemory        = 256 * MiB
	DefaultShutdownDelay = 5 * Second
	DefaultGrace         = 10 * Second
	DefaultLostAfter     = 60 * Second
	DefaultCheckInterval = 2 * Second
	DefaultCheckTimeout  = 2 * Second
	DefaultCheckFailures = 2
)

// Limits of a template.
const (
	MaxPortCount     = 1024
	MaxPorts         = 32
	MaxChecks        = 16
	MaxTags          = 128
	MaxLaunchBytes   = 128 << 10
	MaxPathBytes     = 4095
	MinCheckInterval = 100 * Millisecond
	MaxDuration      = 365 * 24 * Hour
)

// Template describes each container of an application.
type Template struct {
	Command   []string          `codec:"command" setting:",command"`
	Env       map[string]string `codec:"env,omitempty"`
	Resources Resources         `codec:"resources" setting:",inline"`
	// CPULimit throttles, Processes counts threads too, and LogLimit is for each of stdout and stderr.
	CPULimit  MilliCPU `codec:"cpu_limit,omitempty" json:"MilliCPULimit,omitempty"`
	Processes int      `codec:"processes,omitempty" json:",omitempty"`
	LogLimit  Bytes    `codec:"log_limit,omitempty" json:"LogLimitBytes,omitempty"`
	// Disk, if set, is reserved for the container's own files, and is their limit.
	Disk Bytes `codec:"disk,omitempty" json:"DiskBytes,omitempty" since:"2" feature:"disk"`
	// User is the account to run as, in place of the application's own uid.
	User string `codec:"user,omitempty" json:",omitempty"`
	// Workdir is where the program starts, and StopSignal what asks it to stop. By default they are the image's.
	Workdir    string `codec:"workdir,omitempty" json:",omitempty" since:"2" feature:"process settings"`
	StopSignal string `codec:"stop_signal,omitempty" json:",omitempty" since:"2" feature:"process settings"`
	// Network is "host", the default, or "private", which a port's To implies.
	Network Network `codec:"network,omitempty" json:",omitempty" since:"2" feature:"private networks"`
	Ports   []Port  `codec:"ports,omitempty" setting:"port"`
	Checks  []Check `codec:"checks,omitempty" setting:"check,fleet"`
	// Upstreams are the services that it calls by name, through the mesh. They imply a private network.
	Upstreams []MeshUpstream `codec:"upstreams,omitempty" json:",omitempty" setting:"upstream" since:"2" feature:"mesh"`
	// EnvKV maps variables to the keys whose values they get. Keys are read when the template is applied.
	EnvKV map[string]string `codec:"env_kv,omitempty" json:",omitempty"`
	// EnvSecret maps variables to the secrets whose values they get. Secrets are read at each start.
	EnvSecret map[string]string `codec:"env_secret,omitempty" json:",omitempty" since:"2" feature:"secrets, templates and policies"`
	Artifacts []Artifact        `codec:"artifacts,omitempty" json:",omitempty" setting:"artifact"`
	Files     []File            `codec:"files,omitempty" json:",omitempty" setting:"file"`
	// Templates are files that follow the cluster.
	Templates []FileTemplate `codec:"templates,omitempty" json:",omitempty" setting:"template" since:"2" feature:"secrets, templates and policies"`
	// Policies names those of each container's token, with which its templates read too.
	Policies []string `codec:"policies,omitempty" json:",omitempty" since:"2" feature:"secrets, templates and policies"`
	// With an Image, Command replaces the image's and follows its entry point, unless Entrypoint replaces that.
	Image      string   `codec:"image,omitempty" json:",omitempty"`
	Entrypoint []string `codec:"entrypoint,omitempty" json:",omitempty" setting:",command"`
	// ImageAuthKV is the key that holds USER:PASSWORD for the registry, or ImageAuthSecret the secret.
	ImageAuthKV     string  `codec:"image_auth_kv,omitempty" json:",omitempty"`
	ImageAuthSecret string  `codec:"image_auth_secret,omitempty" json:",omitempty" since:"2" feature:"secrets, templates and policies"`
	Mounts          []Mount `codec:"mounts,omitempty" json:",omitempty" setting:"mount"`
	// Volumes outlive the containers. Scratch lists the directories that the image declares as volumes, and that need not.
	Volumes []Volume `codec:"volumes,omitempty" json:",omitempty" setting:"volume" since:"2" feature:"volumes"`
	Scratch []string `codec:"scratch,omitempty" json:",omitempty" since:"2" feature:"-"`
	// Inits run in order before the program, Sidecars beside it, and Cleanups in order after it.
	Inits    []Task `codec:"inits,omitempty" json:",omitempty" setting:"init" since:"2" feature:"tasks"`
	Sidecars []Task `codec:"sidecars,omitempty" json:",omitempty" setting:"sidecar" since:"2" feature:"tasks"`
	Cleanups []Task `codec:"cleanups,omitempty" json:",omitempty" setting:"cleanup" since:"2" feature:"tasks"`
	// Parameters are variables with their defaults. A job that has some runs only when it is submitted, or on its schedule.
	Parameters map[string]string `codec:"parameters,omitempty" json:",omitempty" setting:",job" since:"2" feature:"parameters"`
	// Gang has all of a job's indexes start, fail and be preempted together, and tells each where the others are.
	Gang bool `codec:"gang,omitempty" json:",omitempty" setting:",job" since:"2" feature:"gangs"`
	// Terminal gives a job's program one, in place of its log. Follower.RunOnTerminal attaches to it.
	Terminal *TerminalSize `codec:"terminal,omitempty" json:",omitempty" setting:"-" since:"2" feature:"debugging"`
	// Stdin gives a job's program a pipe as its standard input. Follower.RunWithInput writes to it.
	Stdin bool `codec:"stdin,omitempty" json:",omitempty" setting:"-" since:"2" feature:"debugging"`
	// Capabilities adds to an image's, as in "SYS_PTRACE", or drops from them, as in "-CHOWN".
	Capabilities []string `codec:"capabilities,omitempty" json:",omitempty" since:"2" feature:"user namespaces"`
	// Resolved holds secrets that even the application's administrators may have no right to.
	Resolved Resolved `codec:"resolved" json:"-"`
	// ServicePort, Tags and Meta make up a fleet's entries in the catalog.
	ServicePort string            `codec:"service_port,omitempty" setting:",fleet"`
	Tags        []string          `codec:"tags,omitempty" setting:",fleet"`
	Meta        map[string]string `codec:"meta,omitempty" setting:",fleet"`
	// ShutdownDelay separates leaving the catalog from SIGTERM, and Grace SIGTERM from SIGKILL.
	ShutdownDelay *Duration `codec:"shutdown_delay" setting:",fleet"`
	Grace         *Duration `codec:"grace"`
	// SDK is "carrier" or "agones". The game opens its gates through either.
	//
	// SDKGates are the readiness gates that the game opens. With gates of either kind, the SDK is Carrier by default.
	SDK            SDK         `codec:"sdk,omitempty" json:",omitempty" setting:",fleet"`
	SDKGates       []string    `codec:"readiness_gates,omitempty" json:"ReadinessGates,omitempty" setting:",fleet"`
	DeletableGates []string    `codec:"deletable_gates,omitempty" json:",omitempty" setting:",fleet"`
	Health         *GameHealth `codec:"health,omitempty" json:",omitempty" setting:",fleet"`
	// GameLabels, Counters and Lists are the data that each game server starts with.
	GameLabels map[string]string `codec:"game_labels,omitempty" json:",omitempty" setting:",fleet"`
	Counters   []Counter         `codec:"counters,omitempty" json:",omitempty" setting:"counter,fleet"`
	Lists      []List            `codec:"lists,omitempty" json:",omitempty" setting:"list,fleet"`
	// BackfillDraining lets claims join a match that a rollout is waiting for.
	BackfillDraining bool `codec:"backfill_draining,omitempty" json:",omitempty" setting:",fleet" since:"2" feature:"backfill_draining"`
	// ClaimTTL ends a claim that asks for no TTL of its own.
	ClaimTTL Duration `codec:"claim_ttl,omitempty" json:",omitempty" setting:",fleet"`
}

// Need returns the room that one container takes.
func (t *Template) Need() Need {
	return Need{Resources: t.TotalResources(), Ports: t.leasedPorts(), Disk: t.Disk, Volumes: t.Volumes, Demands: t.Demands()}
}

// ReadinessGates names the conditions that make a container ready.
func (t *Template) ReadinessGates() []string { return append(t.checkNames(false), t.GameGates()...) }

// HoldingGates names the conditions that must all be true before a container is let go.
func (t *Template) HoldingGates() []string { return append(t.checkNames(true), t.DeletableGates...) }

func (t *Template) checkNames(deletable bool) (names []string) {
	for _, check := range t.Checks {
		if check.Deletable == deletable {
			names = append(names, check.Name)
		}
	}
	return names
}

// FillDefaults sets what was left out, for an application of that kind.
func (t *Template) FillDefaults(kind Kind) {
	t.Resources.CPU = cmp.Or(t.Resources.CPU, DefaultCPU)
	t.Resources.Memory = cmp.Or(t.Resources.Memory, DefaultMemory)
	t.Grace = cmp.Or(t.Grace, new(DefaultGrace))
	t.Network = keyword(t.Network, "")
	for i := range t.Ports {
		t.Ports[i].Protocol = keyword(t.Ports[i].Protocol, "tcp")
	}
	for i := range t.Artifacts {
		t.Artifacts[i].fillDefaults()
	}
	for i := range t.Templates {
		t.Templates[i].fillDefaults()
	}
	t.fillGameDefaults(kind)
	t.fillTaskDefaults()
	t.fillMeshDefaults()
	t.trimVolumePaths()
	onlyPort := ""
	if len(t.Ports) == 1 {
		onlyPort = t.Ports[0].Name
	}
	for i := range t.Checks {
		t.Checks[i].fillDefaults(onlyPort)
	}
	delay := Duration(0)
	if kind == Fleet && len(t.Ports) > 0 {
		t.ServicePort = cmp.Or(t.ServicePort, onlyPort)
		delay = DefaultShutdownDelay
	}
	t.ShutdownDelay = cmp.Or(t.ShutdownDelay, &delay)
}

// Validate checks a template whose defaults are filled in. A refusal is a *FieldError.
func (t *Template) Validate(kind Kind) error {
	return cmp.Or(
		t.validatePorts(),
		t.validateNetwork(),
		t.validateMesh(kind),
		t.validateProgram(),
		t.validateVerbatim(),
		t.validateFiles(),
		t.validateInputs(),
		t.validateVolumes(),
		t.validateTasks(),
		t.validateService(kind),
		t.validateChecks(),
		t.validateGame(kind),
		ValidateDuration(FieldPath{"shutdown_delay"}, *t.ShutdownDelay, 0),
		ValidateDuration(FieldPath{"grace"}, *t.Grace, 0),
	)
}

// validateProgram checks the settings that a task has too.
func (t *Template) validateProgram() error {
	return cmp.Or(t.validateResources(), t.validateLimits(), t.validateProcess(), t.validateImage(), t.validateLaunch(), t.validateEnvKV(), t.validateSecrets(),
		t.validateRankVariables(), t.validateParameters())
}

func (t *Template) validateResources() error {
	switch r := t.Resources; {
	case r.CPU < 1 || r.CPU > MaxCPU:
		return FieldPath{"cpu"}.Refuse("%s cores is outside 0.001 to %s", r.CPU, MaxCPU)
	case r.Memory < MiB || r.Memory > MaxMemory:
		return FieldPath{"memory"}.Refuse("%d bytes is outside %s to %s", r.Memory, MiB, MaxMemory)
	}
	return nil
}

// ValidateDuration refuses a duration outside least to MaxDuration.
func ValidateDuration(at FieldPath, d, least Duration) error {
	if d < least || d > MaxDuration {
		return at.Refuse("%s is outside %s to %s", d, least, MaxDuration)
	}
	return nil
}

// catalogSetting names a setting in use that only a fleet can have, or returns "".
func (t *Template) catalogSetting() string {
	switch {
	case len(t.Checks) > 0:
		return "check"
	case len(t.Tags) > 0:
		return "tags"
	case len(t.Meta) > 0:
		return "meta"
	case t.ServicePort != "":
		return "service_port"
	case *t.ShutdownDelay != 0:
		return "shutdown_delay"
	}
	return ""
}

func (t *Template) validateService(kind Kind) error {
	if kind != Fleet {
		if name := t.catalogSetting(); name != "" {
			return FieldPath{name}.Refuse("a job is not in the catalog, so it takes no %s; remove it, or make this a fleet", name)
		}
		return nil
	}
	if len(t.Tags) > MaxTags {
		return FieldPath{"tags"}.Refuse("there are %d tags; the limit is %d", len(t.Tags), MaxTags)
	}
	if err := ValidateMeta("meta", t.Meta); err != nil {
		return FieldPath{"meta"}.Refuse("%v", err)
	}
	if len(t.Ports) == 0 && t.ServicePort == "" {
		return nil
	}
	_, err := t.findPort(FieldPath{"service_port"}, t.ServicePort)
	return err
}

// Defaults and bounds of what confines a container.
const (
	DefaultProcesses = 4096
	// MinProcesses leaves room for the threads of what starts the container.
	MinProcesses    = 16
	MaxProcesses    = 1 << 22
	MinCPULimit     = Core / 100
	DefaultLogLimit = 32 * MiB
)

// accountName matches the name or the number of a user.
var accountName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,31}$`)

// ProcessLimit returns how many processes and threads a container may have.
func (t *Template) ProcessLimit() int { return cmp.Or(t.Processes, DefaultProcesses) }

// LogBytes returns how much of each of a container's two outputs is kept.
func (t *Template) LogBytes() Bytes { return cmp.Or(t.LogLimit, DefaultLogLimit) }

// Demands returns what a container requires of a node, other than room.
func (t *Template) Demands() Demands {
	d := Demands{Image: t.Image != "", User: t.User, PrivateNetwork: t.HasPrivateNetwork(), Features: t.features()}
	if path, _, ok := t.ImageArchive(); ok {
		d.Paths = append(d.Paths, path)
	}
	for _, mount := range t.Mounts {
		d.Paths = append(d.Paths, mount.Source)
	}
	for _, artifact := range t.Artifacts {
		if path, ok := FilePath(artifact.URL); ok {
			d.Paths = append(d.Paths, path)
		}
	}
	for _, task := range t.Tasks {
		d.Tasks = append(d.Tasks, t.ForTask(task).Demands())
	}
	return d
}

func (t *Template) validateLimits() error {
	switch least := max(t.Resources.CPU, MinCPULimit); {
	case t.CPULimit != 0 && (t.CPULimit < least || t.CPULimit > MaxCPU):
		return FieldPath{"cpu_limit"}.Refuse("%s cores is outside %s to %s; it cannot be less than cpu", t.CPULimit, least, MaxCPU)
	case t.ProcessLimit() < MinProcesses || t.ProcessLimit() > MaxProcesses:
		return FieldPath{"processes"}.Refuse("%d is outside %d to %d", t.Processes, MinProcesses, MaxProcesses)
	case t.LogBytes() < MiB || t.LogBytes() > MaxMemory:
		return FieldPath{"log_limit"}.Refuse("%d bytes is outside %s to %s", t.LogLimit, MiB, MaxMemory)
	case t.Disk != 0 && (t.Disk < MiB || t.Disk > MaxMemory):
		return FieldPath{"disk"}.Refuse("%d bytes is outside %s to %s", t.Disk, MiB, MaxMemory)
	}
	return nil
}

func (t *Template) validateProcess() error {
	user, group, hasGroup := strings.Cut(t.User, ":")
	switch _, isSignal := ParseSignal(t.StopSignal); {
	case t.User != "" && !accountName.MatchString(user) || hasGroup && (t.Image == "" || !accountName.MatchString(group)):
		return FieldPath{"user"}.Refuse(`%q is not the name or number of an account, such as "www-data", or in an image "1000:1000"`, t.User)
	case t.StopSignal != "" && !isSignal:
		return FieldPath{"stop_signal"}.Refuse(`%q is not a signal, such as "SIGINT"`, t.StopSignal)
	case len(t.Workdir) > MaxPathBytes || strings.ContainsRune(t.Workdir, 0):
		return FieldPath{"workdir"}.Refuse("it has a NUL byte or over %d bytes, which no path can", MaxPathBytes)
	}
	return nil
}

var ownVariable = regexp.MustCompile(`\$\(` + envPrefix + `\w+\)`)

// validateVerbatim refuses one of muster's variables in a setting where nothing would replace it.
// A file's content may have one, since that may be a script or a makefile.
func (t *Template) validateVerbatim() (err error) {
	check := func(at FieldPath, texts ...string) {
		for _, text := range texts {
			if variable := ownVariable.FindString(text); variable != "" && err == nil {
				err = at.Refuse("%s is replaced only in command, entrypoint and env; give a fixed value", variable)
			}
		}
	}
	check(FieldPath{"workdir"}, t.Workdir)
	check(FieldPath{"scratch"}, t.Scratch...)
	check(FieldPath{"tags"}, t.Tags...)
	check(FieldPath{"meta"}, slices.Sorted(maps.Values(t.Meta))...)
	check(FieldPath{"game_labels"}, slices.Sorted(maps.Values(t.GameLabels))...)
	for _, c := range t.Checks {
		check(FieldPath{"check", c.Name, "http"}, c.HTTP)
		check(FieldPath{"check", c.Name, "headers"}, slices.Sorted(maps.Values(c.Headers))...)
	}
	for _, v := range t.Volumes {
		check(FieldPath{"volume", v.Name, "path"}, v.Path)
	}
	for kind, task := range t.Tasks {
		check(FieldPath{string(kind), task.Name, "workdir"}, task.Workdir)
	}
	for _, m := range t.Mounts {
		check(FieldPath{"mount", m.Target}, m.Target, m.Source)
	}
	for _, a := range t.Artifacts {
		check(FieldPath{"artifact", a.Path}, a.Path, a.URL)
	}
	for _, f := range t.Files {
		check(FieldPath{"file", f.Path}, f.Path)
	}
	for _, f := range t.Templates {
		check(FieldPath{"template", f.Path}, f.Path)
	}
	return err
}

// IsAttended reports whether the program depends on a caller, for its terminal or its input.
func (t *Template) IsAttended() bool { return t.Terminal != nil || t.Stdin }
