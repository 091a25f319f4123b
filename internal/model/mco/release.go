package mco

import (
	"cmp"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
)

// Release holds the images that a pool runs unless a config overrides them.
type Release struct {
	OSImageURL      string
	ExtensionsImage string
	// Stream names the OS image stream that the images belong to, if that is known.
	Stream string
	// noSuchStream is set if the release has no stream of that name.
	noSuchStream bool
}

// ReleaseOf reads the release's images from a cluster's live configs: from the generated configs, or else from the
// newest rendered config whose images no user config overrides.
func ReleaseOf(configs []mcfgv1.MachineConfig) Release {
	var generated, rendered []*mcfgv1.MachineConfig
	for i := range configs {
		if config := &configs[i]; IsRendered(config) {
			rendered = append(rendered, config)
		} else if IsGenerated(config) {
			generated = append(generated, config)
		}
	}
	slices.SortFunc(generated, newestFirst)
	slices.SortFunc(rendered, newestFirst)
	return firstImages(append(generated, rendered...), configs)
}

// RHEL10 is the name of the OS image stream for RHEL 10.
const RHEL10 = "rhel-10"

// knownStreams are the OS image streams that releases come with.
var knownStreams = []string{"rhel-9", RHEL10, "centos-10"}

// StreamOf returns the OS image stream that a pool asks for, or "" for the cluster's default.
func StreamOf(v Version, pool *mcfgv1.MachineConfigPool, pools []mcfgv1.MachineConfigPool) string {
	worker := slices.IndexFunc(pools, func(p mcfgv1.MachineConfigPool) bool { return p.Name == Worker })
	if pool.Spec.OSImageStream.Name == "" && IsCustom(pool.Name) && v.inheritsStream() && worker >= 0 {
		return pools[worker].Spec.OSImageStream.Name
	}
	return pool.Spec.OSImageStream.Name
}

// PoolRelease returns the images of the OS image stream that pool, a member of pools, follows. It reads them from the
// live configs, and of the rendered ones uses only the targets of live pools on the same stream.
func PoolRelease(
	v Version, pool *mcfgv1.MachineConfigPool, pools, live []mcfgv1.MachineConfigPool, configs []mcfgv1.MachineConfig,
) Release {
	usual, inUse := "", false
	named := StreamOf(v, pool, pools)
	for i := range live {
		running := live[i].Status.OSImageStream.Name
		inUse = inUse || running == named
		// A pool's status names its stream only once the rollout is over.
		if StreamOf(v, &live[i], live) == "" &&
			(usual == "" || live[i].Status.Configuration.Name == live[i].Spec.Configuration.Name) {
			usual = cmp.Or(running, usual)
		}
	}
	stream := cmp.Or(named, usual)
	// Prefer generated configs, which name the images in older releases, then this pool's target, then other pools'.
	rank := map[string]int{}
	for i := range live {
		if cmp.Or(StreamOf(v, &live[i], live), usual) == stream {
			rank[live[i].Spec.Configuration.Name] = 1 + boolToInt(live[i].Name != pool.Name)
		}
	}
	var candidates []*mcfgv1.MachineConfig
	for i := range configs {
		if config := &configs[i]; rank[config.Name] > 0 ||
			stream == usual && IsGenerated(config) && !IsRendered(config) {
			candidates = append(candidates, config)
		}
	}
	slices.SortFunc(candidates, func(a, b *mcfgv1.MachineConfig) int {
		return cmp.Or(rank[a.Name]-rank[b.Name], newestFirst(a, b))
	})
	release := firstImages(candidates, configs)
	release.Stream, release.noSuchStream = stream, named != "" && !inUse && !slices.Contains(knownStreams, named)
	if stream != usual && release.OSImageURL == "" {
		release.OSImageURL = "(the image of stream " + stream + ")"
	}
	return release
}

func newestFirst(a, b *mcfgv1.MachineConfig) int {
	return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
}

// firstImages returns the first images among the candidates that are not a user's override.
func firstImages(candidates []*mcfgv1.MachineConfig, all []mcfgv1.MachineConfig) Release {
	overrides := map[string]bool{}
	for i := range all {
		if config := &all[i]; !IsRendered(config) && !IsGenerated(config) {
			overrides[config.Spec.OSImageURL], overrides[config.Spec.BaseOSExtensionsContainerImage] = true, true
		}
	}
	var release Release
	for _, config := range candidates {
		take := func(into *string, image string) {
			if *into == "" && (!IsRendered(config) || !overrides[image]) {
				*into = image
			}
		}
		take(&release.OSImageURL, config.Spec.OSImageURL)
		take(&release.ExtensionsImage, config.Spec.BaseOSExtensionsContainerImage)
	}
	return release
}
