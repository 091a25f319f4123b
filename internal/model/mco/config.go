package mco

import (
	"crypto/sha256"
	"encoding/json"
	"slices"

	ign "github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Config is a parsed MachineConfig, or the merge of several. Only a Renderer makes one.
type Config struct {
	// Name is the object's name. The hash in a render's name differs from the MCO's, so compare configs with Equal,
	// never with a real cluster's names.
	Name            string
	Ignition        ign.Config
	OSImageURL      string
	ExtensionsImage string
	KernelType      string
	KernelArguments []string
	Extensions      []string
	FIPS            bool
	// Sources names the configs that were merged, in merge order.
	Sources []string

	version Version
	digest  [sha256.Size]byte
	files   map[string]*ign.File
	units   map[string]*ign.Unit
	origins map[Subject][]string
	// customImage is set on a render whose OS image is not the release's.
	customImage bool
	// rewritten holds the subjects whose contents are not known, and differ from those in any other config.
	rewritten []Subject
}

// SubjectKind is a class of things that a config sets.
type SubjectKind string

// The kinds of Subject, and what their Name holds.
const (
	KindFile    SubjectKind = "file"    // the path
	KindUnit    SubjectKind = "unit"    // the unit's name
	KindPasswd  SubjectKind = "passwd"  // passwd.users or passwd.groups
	KindOS      SubjectKind = "os"      // a field of the spec, such as kernelArguments
	KindStorage SubjectKind = "storage" // a list other than files, such as storage.links
	KindOther   SubjectKind = "other"   // anything else that alters the rendered config
)

// Subject is one thing that a config sets.
type Subject struct {
	Kind SubjectKind `json:"kind"`
	Name string      `json:"name"`
}

// String returns the subject's name, which is unambiguous without its kind.
func (s Subject) String() string { return s.Name }

// File returns the file at the path, or nil.
func (c *Config) File(path string) *ign.File { return c.files[path] }

// Unit returns the named unit, or nil.
func (c *Config) Unit(name string) *ign.Unit { return c.units[name] }

// Origins names the merged configs that set the subject, in merge order. It is
// empty for a config that was loaded rather than rendered.
func (c *Config) Origins(s Subject) []string { return c.origins[s] }

// Equal reports whether two configs have the same spec. The MCO names a render
// after its spec, so between equal configs nothing rolls out.
func Equal(a, b *Config) bool { return a.digest == b.digest }

// Rewritten returns a copy of the config in which the given subjects have new, unknown contents.
func (c *Config) Rewritten(subjects []Subject) *Config {
	next := *c
	next.rewritten = slices.Concat(c.rewritten, subjects)
	next.Name, next.digest = c.Name+"-rewritten", sha256.Sum256(append(c.digest[:], mustJSON(next.rewritten)...))
	return &next
}

// Rewrites reports whether the subject was given to Rewritten.
func (c *Config) Rewrites(s Subject) bool { return slices.Contains(c.rewritten, s) }

// finish builds the indexes and the digest, once every exported field is final.
func (c *Config) finish() *Config {
	c.Ignition.Ignition.Version = ign.MaxVersion.String()
	c.files = make(map[string]*ign.File, len(c.Ignition.Storage.Files))
	for i := range c.Ignition.Storage.Files {
		c.files[c.Ignition.Storage.Files[i].Path] = &c.Ignition.Storage.Files[i]
	}
	c.units = make(map[string]*ign.Unit, len(c.Ignition.Systemd.Units))
	for i := range c.Ignition.Systemd.Units {
		c.units[c.Ignition.Systemd.Units[i].Name] = &c.Ignition.Systemd.Units[i]
	}
	c.digest = sha256.Sum256(append(mustJSON(c.spec(nil)), mustJSON(c.Ignition)...))
	return c
}

func (c *Config) spec(ignition []byte) mcfgv1.MachineConfigSpec {
	return mcfgv1.MachineConfigSpec{
		Config:                         runtime.RawExtension{Raw: ignition},
		OSImageURL:                     c.OSImageURL,
		BaseOSExtensionsContainerImage: c.ExtensionsImage,
		KernelType:                     c.KernelType,
		KernelArguments:                append([]string{}, c.KernelArguments...),
		Extensions:                     append([]string{}, c.Extensions...),
		FIPS:                           c.FIPS,
	}
}

// MachineConfig returns the config as the MCO would store it, less labels and annotations.
func (c *Config) MachineConfig() mcfgv1.MachineConfig {
	ignition := c.Ignition
	ignition.Ignition.Version = c.version.IgnitionVersion()
	return mcfgv1.MachineConfig{
		TypeMeta:   metav1.TypeMeta{APIVersion: mcfgv1.GroupVersion.String(), Kind: "MachineConfig"},
		ObjectMeta: metav1.ObjectMeta{Name: c.Name},
		Spec:       c.spec(MarshalIgnition(ignition)),
	}
}

// MarshalIgnition returns the JSON for spec.config, without empty members.
func MarshalIgnition(config ign.Config) []byte {
	var tree any
	if err := json.Unmarshal(mustJSON(config), &tree); err != nil {
		panic(err)
	}
	dropEmptyObjects(tree)
	return mustJSON(tree)
}

func dropEmptyObjects(node any) (empty bool) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			dropEmptyObjects(item)
		}
	case map[string]any:
		for key, value := range node {
			if dropEmptyObjects(value) {
				delete(node, key)
			}
		}
		return len(node) == 0
	}
	return false
}

// mustJSON encodes plain data, which cannot fail.
func mustJSON[T any](value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// part is a piece of a config that is compared as a whole.
type part struct {
	Subject
	of func(*Config) any
}

// OSImage is the subject that names the image of the OS.
var OSImage = Subject{KindOS, "osImageURL"}

// The subjects that this package's rules refer to.
var (
	kernelArguments = Subject{KindOS, "kernelArguments"}
	extensions      = Subject{KindOS, "extensions"}
	kernelType      = Subject{KindOS, "kernelType"}
	fips            = Subject{KindOS, "fips"}
	users           = Subject{KindPasswd, "passwd.users"}
	groups          = Subject{KindPasswd, "passwd.groups"}
	disks           = Subject{KindStorage, "storage.disks"}
	filesystems     = Subject{KindStorage, "storage.filesystems"}
	raid            = Subject{KindStorage, "storage.raid"}
	directories     = Subject{KindStorage, "storage.directories"}
	links           = Subject{KindStorage, "storage.links"}
	ignitionKargs   = Subject{KindOther, "config.kernelArguments"}
	extensionsImage = Subject{KindOther, "baseOSExtensionsContainerImage"}
	fileOrder       = Subject{KindOther, "the order of storage.files"}
	unitOrder       = Subject{KindOther, "the order of systemd.units"}
)

// parts covers everything in a config but its files and units.
var parts = []part{
	{OSImage, func(c *Config) any { return c.OSImageURL }},
	{kernelArguments, func(c *Config) any { return c.KernelArguments }},
	{extensions, func(c *Config) any { return c.Extensions }},
	{kernelType, func(c *Config) any { return c.KernelType }},
	{fips, func(c *Config) any { return c.FIPS }},
	{users, func(c *Config) any { return c.Ignition.Passwd.Users }},
	{groups, func(c *Config) any { return c.Ignition.Passwd.Groups }},
	{disks, func(c *Config) any { return c.Ignition.Storage.Disks }},
	{filesystems, func(c *Config) any { return c.Ignition.Storage.Filesystems }},
	{raid, func(c *Config) any { return c.Ignition.Storage.Raid }},
	{directories, func(c *Config) any { return c.Ignition.Storage.Directories }},
	{links, func(c *Config) any { return c.Ignition.Storage.Links }},
	{Subject{KindStorage, "storage.luks"}, func(c *Config) any { return c.Ignition.Storage.Luks }},
	{ignitionKargs, func(c *Config) any { return c.Ignition.KernelArguments }},
	{Subject{KindOther, "config.ignition"}, func(c *Config) any { return c.Ignition.Ignition }},
	{extensionsImage, func(c *Config) any { return c.ExtensionsImage }},
}

// differs reports whether the two configs disagree on one of parts.
func differs(s Subject, a, b *Config) bool {
	p := parts[slices.IndexFunc(parts, func(p part) bool { return p.Subject == s })]
	return !same(p.of(a), p.of(b))
}
