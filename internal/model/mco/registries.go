package mco

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/BurntSushi/toml"
	ign "github.com/coreos/ignition/v2/config/v3_5/types"
)

// Registries is the part of registries.conf that determines whether a node drains.
type Registries struct {
	Search     []string   `toml:"unqualified-search-registries"`
	Registries []Registry `toml:"registry,omitempty"`
}

// Registry is one [[registry]] table.
type Registry struct {
	Prefix             string   `toml:"prefix"`
	Location           string   `toml:"location,omitempty"`
	Blocked            bool     `toml:"blocked,omitempty"`
	Insecure           bool     `toml:"insecure,omitempty"`
	MirrorByDigestOnly bool     `toml:"mirror-by-digest-only,omitempty"`
	Mirrors            []Mirror `toml:"mirror,omitempty"`
}

// Mirror is one [[registry.mirror]] table.
type Mirror struct {
	Location       string `toml:"location"`
	Insecure       bool   `toml:"insecure,omitempty"`
	PullFromMirror string `toml:"pull-from-mirror,omitempty"`
}

// Values of Mirror.PullFromMirror.
const (
	DigestOnly = "digest-only"
	TagOnly    = "tag-only"
)

// Scope returns what identifies the registry within the file.
func (r Registry) Scope() string { return cmp.Or(r.Prefix, r.Location) }

// ParseRegistries reads registries.conf as a node does before its drain: a
// missing file is empty, and a compressed one is not decompressed.
func ParseRegistries(file *ign.File) (Registries, error) {
	var conf Registries
	if file == nil {
		return conf, nil
	}
	asStored := *file
	asStored.Contents.Compression = nil
	data, err := Contents(&asStored)
	if err != nil {
		return conf, err
	}
	if err := toml.Unmarshal(data, &conf); err != nil {
		if isGzip(file) {
			return conf,
				errors.New(
					"it is gzip-compressed, which the node's test for a drain cannot read; store it uncompressed")
		}
		var syntax toml.ParseError
		if errors.As(err, &syntax) {
			return conf, fmt.Errorf("it is not valid TOML at line %d", syntax.Position.Line)
		}
		return conf, errors.New("a value in it has the wrong type")
	}
	return conf, nil
}

// checkRegistriesDrain sets Drain if running containers could lose the source of their images.
func (o *Outcome) checkRegistriesDrain(prev, next *ign.File) {
	var confs [2]Registries
	for i, file := range []*ign.File{prev, next} {
		conf, err := ParseRegistries(file)
		if errors.Is(err, ErrRedacted) {
			o.Drain, o.DrainReason = true, RegistriesConf+" could not be compared"
			o.Unknown = append(o.Unknown, fmt.Sprintf("whether the change to %s drains: %v", RegistriesConf, err))
			return
		}
		if err != nil {
			side := [...]string{"the running", "the new"}[i]
			o.fail(Subject{KindFile, RegistriesConf}, BeforeDrain, "%s %s: %v", side, RegistriesConf, err)
			return
		}
		confs[i] = conf
	}
	o.DrainReason = unsafeChange(confs[0], confs[1])
	o.Drain = o.DrainReason != ""
}

// unsafeChange returns why the change needs a drain, or "".
func unsafeChange(prev, next Registries) string {
	if len(prev.Search) > len(next.Search) || !slices.Equal(prev.Search, next.Search[:len(prev.Search)]) {
		return "unqualified-search-registries changes other than at its end"
	}
	before, after := byScope(prev.Registries), byScope(next.Registries)
	for _, scope := range slices.Sorted(maps.Keys(before)) {
		if _, kept := after[scope]; !kept {
			return fmt.Sprintf("registry %s is removed", scope)
		}
	}
	for _, scope := range slices.Sorted(maps.Keys(after)) {
		reason := unsafeAddition(after[scope])
		if old, kept := before[scope]; kept {
			reason = unsafeEdit(old, after[scope])
		}
		if reason != "" {
			return fmt.Sprintf("registry %s %s", scope, reason)
		}
	}
	return ""
}

func byScope(registries []Registry) map[string]Registry {
	index := make(map[string]Registry, len(registries))
	for _, registry := range registries {
		index[registry.Scope()] = registry
	}
	return index
}

func unsafeAddition(added Registry) string {
	if len(added.Mirrors) == 0 && !added.MirrorByDigestOnly {
		return "is added without mirrors"
	}
	for _, mirror := range added.Mirrors {
		if mirror.PullFromMirror != DigestOnly {
			return fmt.Sprintf("is added with the mirror %s, which is not digest-only", mirror.Location)
		}
	}
	return ""
}

func unsafeEdit(prev, next Registry) string {
	switch {
	case same(prev, next):
		return ""
	case prev.Prefix != next.Prefix || prev.Location != next.Location:
		return "changes its prefix or location"
	case prev.Blocked != next.Blocked:
		return fmt.Sprintf("changes blocked to %t", next.Blocked)
	case prev.Insecure != next.Insecure:
		return fmt.Sprintf("changes insecure to %t", next.Insecure)
	}
	before, after := pullModes(prev.Mirrors), pullModes(next.Mirrors)
	for _, mirror := range prev.Mirrors {
		if _, kept := after[mirror.Location]; !kept {
			return "loses the mirror " + mirror.Location
		}
	}
	for _, mirror := range next.Mirrors {
		switch mode, kept := before[mirror.Location]; {
		case mirror.PullFromMirror == DigestOnly:
		case kept && mode != mirror.PullFromMirror:
			return fmt.Sprintf("starts to pull tags from the mirror %s", mirror.Location)
		case !kept && !next.MirrorByDigestOnly:
			return fmt.Sprintf("gains the mirror %s, which is not digest-only", mirror.Location)
		}
	}
	return ""
}

// pullModes maps each location to the pull-from-mirror of its first entry.
func pullModes(mirrors []Mirror) map[string]string {
	modes := make(map[string]string, len(mirrors))
	for _, mirror := range slices.Backward(mirrors) {
		modes[mirror.Location] = mirror.PullFromMirror
	}
	return modes
}
