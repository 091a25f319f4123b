package mco

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	ign "github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
)

// MaxRenderedSize is the largest rendered MachineConfig, in bytes of JSON, that a cluster stores.
const MaxRenderedSize = 1536 << 10

// ErrSkipped is what Render returns for a pool that the MCO ignores; see Skipped.
var ErrSkipped = errors.New("the pool has an empty selector, so the Machine Config Operator skips it")

// Renderer parses and merges MachineConfigs as one release does. It remembers
// every Ignition config it has parsed, so make one per job and use it from one goroutine.
type Renderer struct {
	version Version
	parsed  map[string]parsed
}

type parsed struct {
	config ign.Config
	err    error
}

// NewRenderer returns a Renderer for the release.
func NewRenderer(v Version) *Renderer {
	return &Renderer{version: v, parsed: map[string]parsed{}}
}

// Version returns the release that r models.
func (r *Renderer) Version() Version { return r.version }

// Load parses one MachineConfig, typically a rendered one that nodes run. Its error is an *InvalidError.
func (r *Renderer) Load(config *mcfgv1.MachineConfig) (*Config, error) {
	c, err := r.parse(config)
	if err != nil {
		return nil, err
	}
	c.KernelType = cmp.Or(c.KernelType, defaultKernel)
	return c.finish(), nil
}

// Ignition returns a config's spec.config in the newest spec. Its error is an *InvalidError.
func (r *Renderer) Ignition(config *mcfgv1.MachineConfig) (ign.Config, error) {
	if !HasIgnition(config) {
		return ign.Config{Ignition: ign.Ignition{Version: ign.MaxVersion.String()}}, nil
	}
	raw := config.Spec.Config.Raw
	p, ok := r.parsed[string(raw)]
	if !ok {
		p.config, p.err = parseIgnition(r.version, raw)
		r.parsed[string(raw)] = p
	}
	if p.err != nil {
		return ign.Config{}, &InvalidError{
			Config: config.Name, Reason: p.err.Error(), NewerIgnition: errors.Is(p.err, errNewerIgnition),
		}
	}
	return p.config, nil
}

func (r *Renderer) parse(config *mcfgv1.MachineConfig) (*Config, error) {
	ignition, err := r.Ignition(config)
	if err != nil {
		return nil, err
	}
	return &Config{
		Name:            config.Name,
		Ignition:        ignition,
		OSImageURL:      config.Spec.OSImageURL,
		ExtensionsImage: config.Spec.BaseOSExtensionsContainerImage,
		KernelType:      config.Spec.KernelType,
		KernelArguments: config.Spec.KernelArguments,
		Extensions:      config.Spec.Extensions,
		FIPS:            config.Spec.FIPS,
		version:         r.version,
	}, nil
}

// Render selects the pool's configs from all that the cluster has, validates
// them and merges them. Its error is ErrSkipped or an *InvalidError.
func (r *Renderer) Render(
	pool *mcfgv1.MachineConfigPool, configs []mcfgv1.MachineConfig, release Release,
) (*Config, error) {
	if Skipped(pool) {
		return nil, ErrSkipped
	}
	if release.noSuchStream {
		return nil, &InvalidError{
			Reason: fmt.Sprintf(
				"the release has no osImageStream %q; oc get osimagestream cluster -o yaml lists those that it has",
				release.Stream),
		}
	}
	selected := Select(r.version, pool, configs)
	if len(selected) == 0 {
		return nil, &InvalidError{Reason: "the pool's machineConfigSelector matches no MachineConfig"}
	}
	out := &Config{
		OSImageURL: release.OSImageURL, ExtensionsImage: release.ExtensionsImage, KernelType: defaultKernel,
		version: r.version, origins: map[Subject][]string{},
	}
	m := merger{version: r.version}
	for i, config := range selected {
		if err := validateSpec(r.version, config); err != nil {
			return nil, &InvalidError{Config: config.Name, Reason: err.Error()}
		}
		source, err := r.parse(config)
		if err != nil {
			return nil, err
		}
		if IsGenerated(config) && !r.version.takesGeneratedImages() {
			source.OSImageURL, source.ExtensionsImage = "", ""
		}
		if source.KernelType == defaultKernel {
			source.KernelType = "" // It never undoes another config's kernel.
		}
		m.add(source.Ignition)
		m.overlaid = m.overlaid || i > 0 && HasIgnition(config)
		out.addSpec(source)
		out.addOrigins(source)
	}
	out.Ignition, out.customImage = m.result(), out.OSImageURL != release.OSImageURL
	out.finish()
	out.Name = fmt.Sprintf("rendered-%s-%x", pool.Name, out.digest[:16])
	if err := out.validateMerged(pool, release); err != nil {
		return nil, err
	}
	return out, nil
}

func (c *Config) addSpec(source *Config) {
	c.Sources = append(c.Sources, source.Name)
	c.KernelArguments = append(c.KernelArguments, source.KernelArguments...)
	c.Extensions = append(c.Extensions, source.Extensions...)
	c.FIPS = c.FIPS || source.FIPS
	c.KernelType = cmp.Or(source.KernelType, c.KernelType)
	c.OSImageURL = cmp.Or(source.OSImageURL, c.OSImageURL)
	c.ExtensionsImage = cmp.Or(source.ExtensionsImage, c.ExtensionsImage)
}

var blank = Config{Ignition: ign.Config{Ignition: ign.Ignition{Version: ign.MaxVersion.String()}}}

func (c *Config) addOrigins(source *Config) {
	add := func(s Subject) { c.origins[s] = append(c.origins[s], source.Name) }
	for _, file := range source.Ignition.Storage.Files {
		add(Subject{KindFile, file.Path})
	}
	for _, unit := range source.Ignition.Systemd.Units {
		add(Subject{KindUnit, unit.Name})
	}
	for _, p := range parts {
		if !same(p.of(source), p.of(&blank)) {
			add(p.Subject)
		}
	}
}

// validateMerged finds the errors that appear only once the configs are merged.
func (c *Config) validateMerged(pool *mcfgv1.MachineConfigPool, release Release) error {
	if c.KernelType != defaultKernel && slices.Contains(c.Extensions, "kernel-devel") {
		return c.blame(kernelType,
			fmt.Sprintf("kernelType %s cannot be combined with the extension kernel-devel", c.KernelType))
	}
	if err := validateIgnition(c.Ignition); err != nil {
		var entry *entryError
		if !errors.As(err, &entry) {
			return &InvalidError{Reason: "after the merge, " + err.Error()}
		}
		if file := c.File(entry.subject.Name); file != nil && file.Contents.Source == nil && *file.Overwrite {
			entry.reason = `it has no contents.source; for an empty file write source: "data:,"`
		}
		return c.blame(entry.subject, "after the merge, "+entry.Error())
	}
	stream := pool.Spec.OSImageStream.Name
	if stream != "" && c.customImage {
		return c.blame(OSImage, "osImageURL cannot be set while the pool names an osImageStream")
	}
	if err := c.ValidateForStream(cmp.Or(release.Stream, stream, pool.Status.OSImageStream.Name)); err != nil {
		return err
	}
	if c.version.checksSize() {
		if size := c.Size(); size > MaxRenderedSize {
			return &InvalidError{
				Reason: fmt.Sprintf(
					"the rendered config takes %d bytes, over the limit of %d; compress or remove large files", size,
					MaxRenderedSize),
			}
		}
	}
	return nil
}

// ValidateForStream returns why the MCO refuses the config for a pool on the OS image stream, as an *InvalidError, or
// nil.
func (c *Config) ValidateForStream(stream string) error {
	if c.version.refusesRuncOnRHEL10() && stream == RHEL10 {
		if runtime, path := c.DefaultRuntime(); runtime == "runc" {
			return c.blame(Subject{KindFile, path},
				path+" makes runc the default runtime, which RHEL 10 lacks; use crun")
		}
	}
	return nil
}

// blame attributes a fault in the merge to the last config that set the subject, and names the others.
func (c *Config) blame(s Subject, reason string) error {
	origins := c.origins[s]
	if len(origins) == 0 {
		return &InvalidError{Reason: reason}
	}
	last := len(origins) - 1
	if last > 0 {
		reason += " (also set by " + strings.Join(origins[:last], ", ") + ")"
	}
	return &InvalidError{Config: origins[last], Reason: reason}
}

// Size returns the bytes of JSON that the stored object takes, counting each digest at the size of the value that it
// replaces.
func (c *Config) Size() int {
	// The MCO adds an owner reference and two annotations.
	const metadataSize = 400
	data := mustJSON(c.MachineConfig())
	return len(data) + metadataSize + hiddenSize(string(data))
}
