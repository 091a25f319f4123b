package upgrade

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/mco/generators"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// comparison runs the rules of two releases on the same objects, so that a new rule in the model needs no code here.
type comparison struct {
	*course
	from, to  mco.Version
	old, next *mco.Renderer
	// pools holds, for each finding, the pools that have it.
	pools map[model.Note][]string
}

// differences finds the cluster's own configs that the new release treats differently.
func (c *course) differences() {
	d := &comparison{course: c, from: c.Version, to: c.Version, pools: map[model.Note][]string{}}
	if to, err := mco.ParseVersion(c.Upgrade.To); err == nil {
		d.to, _ = to.Nearest()
		if from, _ := mco.ParseVersion(c.Upgrade.From); to != d.to && to != from {
			c.outsideModel(to)
		}
	}
	if c.Assumed && c.Upgrade.From == "" && !c.VersionGiven {
		d.from = d.to
	}
	// An older release would refuse even OpenShift's own configs.
	if !d.to.AtLeast(d.from.Major, d.from.Minor) {
		if !slices.ContainsFunc(c.Earlier.Warnings, func(n model.Note) bool { return n.Code == codeDowngrade }) {
			c.WarnOfHarm(codeDowngrade, "", "the cluster is taken to be newer than %s. It does not go back, so the "+
				"configs were not checked; if it runs an older release, give that with --openshift-version", d.to)
		}
		return
	}
	d.old, d.next = c.Renderer, mco.NewRenderer(d.to)
	if d.from != c.Version {
		d.old = mco.NewRenderer(d.from)
	}
	for i := range c.After.MachineConfigPools {
		d.pool(&c.After.MachineConfigPools[i])
	}
	d.orphanedConfigs()
	if d.from != d.to {
		d.generators()
		d.settings()
		d.bootImages()
	}
	for note, pools := range d.pools {
		where := safetext.Plural(len(pools), "pool ", "pools ") + safetext.List(model.Sorted(pools), model.MaxListed)
		note.Message, note.Harmful = where+": "+note.Message, note.Code == codeRefuses
		c.Warnings = append(c.Warnings, note)
	}
}

// outsideModel reports a target release that is not modelled. A newer one may refuse what works today, so it is
// unknown. An older one is out of support, and only reboots every node like any other upgrade.
func (c *course) outsideModel(to mco.Version) {
	const outside = "OpenShift %s is outside the modelled releases, %s to %s, so "
	if nearest, _ := to.Nearest(); nearest == mco.Oldest {
		c.Warn("OldRelease", "", outside+"the cluster's configs were not checked against it", to,
			mco.Oldest, mco.Newest)
		return
	}
	c.MarkUnknown("", outside+"what it makes of the cluster's configs is not known", to, mco.Oldest, mco.Newest)
}

func (d *comparison) inPool(pool, code, source, format string, args ...any) {
	note := model.Note{Code: code, Source: source, Message: fmt.Sprintf(format, args...)}
	if code == codeRefuses {
		note.Action, note.Message =
			model.Degrade, note.Message+". The pool then degrades, and the upgrade stalls; fix this first"
	}
	d.pools[note] = append(d.pools[note], pool)
}

func (d *comparison) sourceOf(config string) string {
	return d.SourceOf(cluster.MachineConfigs, config)
}

func (d *comparison) pool(pool *mcfgv1.MachineConfigPool) {
	source, pools := d.SourceOf(cluster.MachineConfigPools, pool.Name), d.After.MachineConfigPools
	if err := mco.AdmitPool(d.to, pool); err != nil && mco.AdmitPool(d.from, pool) == nil {
		d.Warn(codeDiffers, source, "from %s, %v", d.to, err)
	}
	release := mco.PoolRelease(d.from, pool, pools, d.Before.MachineConfigPools, d.Before.MachineConfigs)
	was, err := d.old.Render(pool, d.After.MachineConfigs, release)
	if err != nil {
		// The pool's own plan reports this error.
		return
	}
	if setters := was.Origins(mco.OSImage); was.OSImageURL != release.OSImageURL && len(setters) > 0 {
		name := setters[len(setters)-1]
		d.inPool(pool.Name, codeDiffers, d.sourceOf(name), "MachineConfig %s sets osImageURL, "+
			"so the nodes keep that OS and its kubelet; build the image again on the new release", name)
	}
	if d.from == d.to {
		return
	}
	if stream := mco.StreamOf(d.to, pool, pools); stream != mco.StreamOf(d.from, pool, pools) &&
		stream != release.Stream {
		release.Stream = stream
		d.inPool(pool.Name, codeDiffers, source,
			"%s takes the nodes to the worker pool's OS image stream, %s; to stay, name an osImageStream", d.to, stream)
	}
	is := d.renderWithNewRelease(pool, release)
	if is == nil {
		return
	}
	// The render does not check the extensions of a config that has no spec.config.
	for _, name := range model.Sorted(is.Extensions) {
		if slices.Contains(d.from.Extensions(), name) && !slices.Contains(d.to.Extensions(), name) {
			for _, config := range mco.Select(d.to, pool, d.After.MachineConfigs) {
				if slices.Contains(config.Spec.Extensions, name) {
					d.inPool(pool.Name, codeRefuses, d.sourceOf(config.Name),
						"%s lacks the extension %s, which MachineConfig %s asks for", d.to, name, config.Name)
				}
			}
		}
	}
	for _, change := range mco.Diff(was, is) {
		if setters := is.Origins(change.Subject); change.Kind != mco.KindOther && len(setters) > 0 &&
			!sameFile(change.Subject, was, is) {
			d.inPool(pool.Name, codeDiffers, d.sourceOf(setters[len(setters)-1]),
				"%s comes out differently in %s, which has other rules for merging %s %s; check which is to count",
				change.Name, d.to, safetext.Plural(len(setters), "MachineConfig", "the MachineConfigs"),
				safetext.List(setters, model.MaxListed))
		}
	}
}

// sameFile reports whether a file differs only in whether its compression is unset or empty.
func sameFile(s mco.Subject, was, is *mco.Config) bool {
	old, file := was.File(s.Name), is.File(s.Name)
	if s.Kind != mco.KindFile || old == nil || file == nil {
		return false
	}
	empty := func(compression *string) bool { return compression == nil || *compression == "" }
	same := *file
	same.Contents.Compression = old.Contents.Compression
	return empty(old.Contents.Compression) && empty(file.Contents.Compression) &&
		equality.Semantic.DeepEqual(*old, same)
}

// maxRefusals bounds the renders of one pool.
const maxRefusals = 10

// renderWithNewRelease returns the new release's render, or else notes each config that it refuses and returns nil.
func (d *comparison) renderWithNewRelease(pool *mcfgv1.MachineConfigPool, release mco.Release) *mco.Config {
	configs := d.After.MachineConfigs
	for refused := range maxRefusals {
		config, err := d.next.Render(pool, configs, release)
		invalid, ok := errors.AsType[*mco.InvalidError](err)
		if !ok && refused == 0 {
			return config
		}
		if !ok || invalid.Config == "" && refused > 0 {
			break
		}
		d.inPool(pool.Name, codeRefuses, d.sourceOf(invalid.Config), "%s refuses %v", d.to, invalid)
		configs = slices.DeleteFunc(slices.Clone(configs), func(c mcfgv1.MachineConfig) bool {
			return c.Name == invalid.Config
		})
	}
	return nil
}

func (d *comparison) sourceOfObject(id object.ID) string {
	if e := d.EditOf(id); e != nil {
		return e.Source
	}
	return ""
}

func (d *comparison) generators() {
	blocks := func(v mco.Version) map[string]generators.Note {
		return generators.Apply(generators.Input{
			Version: v, Assumed: d.Assumed, Before: d.After.Generators, After: d.After.Generators,
			PoolsBefore: d.After.MachineConfigPools, Pools: d.After.MachineConfigPools, Configs: d.After.MachineConfigs,
		}).Blocked
	}
	was, is := blocks(d.from), blocks(d.to)
	for _, pool := range slices.Sorted(maps.Keys(is)) {
		if _, already := was[pool]; !already {
			d.inPool(pool, codeRefuses, d.sourceOfObject(is[pool].ID), "%s", is[pool].Message)
		}
	}
	for i := range d.After.Generators {
		obj := &d.After.Generators[i]
		id := generators.IDOf(obj)
		source := d.sourceOfObject(id)
		if err := generators.Admit(d.to, nil, obj); err != nil && generators.Admit(d.from, nil, obj) == nil {
			d.Warn(codeDiffers, source, "%s no longer allows what %s has: %v; change it before the upgrade",
				d.to, id, err)
		}
		profile := object.StringAt(obj.Object, "spec", "tlsSecurityProfile", "type")
		if id.Kind == "APIServer" && profile != "" && profile != string(configv1.TLSProfileIntermediateType) &&
			d.gains(mco.Version.KubeletFollowsAPIServer) {
			d.Warn(codeDiffers, source, "in %s the tlsSecurityProfile %s of %s also holds for every kubelet",
				d.to, profile, id)
		}
	}
}

// gains reports whether the new release has a rule that the old one lacks.
func (d *comparison) gains(has func(mco.Version) bool) bool { return has(d.to) && !has(d.from) }

func (d *comparison) settings() {
	configuration := d.After.MachineConfiguration
	if configuration != nil && d.gains(mco.Version.HasPolicies) &&
		!equality.Semantic.DeepEqual(configuration.Spec.NodeDisruptionPolicy, operatorv1.NodeDisruptionPolicyConfig{}) {
		d.Warn(codeDiffers, d.SourceOf(cluster.MachineConfigurations, cluster.Singleton),
			"the nodeDisruptionPolicy, which %s ignores, counts in %s", d.from, d.to)
	}
	if d.After.SkipRegistryDrain && d.from.HasDrainOverride() && !d.to.HasDrainOverride() {
		d.Warn(codeDiffers, "",
			"%s ignores the ConfigMap %s, so changes to registries drain again; use a node disruption policy", d.to,
			mco.DrainOverrideConfigMap)
	}
}

// bootImages warns of the sets whose image the Machine Config Operator starts to keep current.
func (d *comparison) bootImages() {
	later := cluster.State{Infrastructure: d.After.Infrastructure, ClusterVersion: &configv1.ClusterVersion{}}
	later.ClusterVersion.Status.Desired.Version = d.to.String()
	if configuration := d.After.MachineConfiguration; configuration != nil {
		later.MachineConfiguration = &operatorv1.MachineConfiguration{Spec: configuration.Spec}
	}
	var sets []string
	for i := range d.After.MachineSets {
		if set := &d.After.MachineSets[i]; machineapi.ImageManaged(&later, set) &&
			!machineapi.ImageManaged(d.After, set) {
			sets = append(sets, set.Name)
		}
	}
	if len(sets) > 0 {
		d.Warn(codeDiffers, "",
			"%s keeps the boot image of MachineSet %s current, and degrades if an applier keeps setting the old one; "+
				"take the image out of what is applied, or opt out with managedBootImages", d.to,
			safetext.List(model.Sorted(sets), model.MaxListed))
	}
}

// orphanedConfigs warns of generated configs whose owner no longer selects their pool. An upgrade removes them.
func (d *comparison) orphanedConfigs() {
	type selecting struct {
		Spec struct {
			Selector *metav1.LabelSelector `json:"machineConfigPoolSelector"`
		} `json:"spec"`
	}
	owners := map[object.ID]*unstructured.Unstructured{}
	for i := range d.After.Generators {
		owners[generators.IDOf(&d.After.Generators[i])] = &d.After.Generators[i]
	}
	pools := object.ByName(d.After.MachineConfigPools)
	for i := range d.After.MachineConfigs {
		config := &d.After.MachineConfigs[i]
		pool := pools[config.Labels[mco.RoleLabel]]
		if pool == nil || len(config.OwnerReferences) == 0 ||
			!strings.HasPrefix(config.Name, "99-"+pool.Name+"-generated-") {
			continue
		}
		id := generators.ID(config.OwnerReferences[0].Kind, "", config.OwnerReferences[0].Name)
		owner, _ := model.Decode[selecting](owners[id])
		if owner == nil || owner.Spec.Selector == nil {
			continue
		}
		if selector, err := metav1.LabelSelectorAsSelector(owner.Spec.Selector); err == nil &&
			!selector.Matches(labels.Set(pool.Labels)) {
			d.inPool(pool.Name, codeDiffers, d.sourceOfObject(id),
				"%s no longer selects it, so the upgrade removes MachineConfig %s and its settings", id, config.Name)
		}
	}
}
