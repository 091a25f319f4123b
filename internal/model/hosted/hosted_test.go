package hosted_test

import (
	"strings"
	"testing"

	"github.com/daytwo-dev/daytwo/internal/plan/changetest"
	"github.com/daytwo-dev/daytwo/internal/plan/plantest"
)

const (
	version = "hypershift.openshift.io/v1beta1"
	four    = "the nodes of the hosted pool a (4) "
	rolls   = four + "are replaced, 1 at a time"
)

func pool(spec string) string {
	return plantest.Document(version, "NodePool", "a, namespace: clusters", "clusterName: shop, "+spec)
}

func TestNodePools(t *testing.T) {
	edit := func(common, was, is, want string) changetest.Case {
		if want != changetest.Quiet && want != changetest.Unknown {
			want = "NodePool: " + want
		}
		return changetest.Case{Base: pool(common + ", " + was), Files: pool(common + ", " + is), Want: want}
	}
	const (
		size, old, next = "replicas: 4", "release: {image: a}", "release: {image: b}"
		inPlace         = size + ", management: {upgradeType: InPlace, inPlace: {maxUnavailable: 50%}}"
		onDelete        = "management: {replace: {strategy: OnDelete}}"
		large           = "platform: {aws: {instanceType: large}}"
	)
	changetest.RunBoth(t, map[string]changetest.Case{
		"a new one":    {Files: pool(size + ", " + old), Want: changetest.Quiet},
		"its deletion": {Base: pool(size), Want: "NodePool: " + four + "are deleted, all at once"},
		"a release":    edit(size, old, next, rolls),
		"with a surge": edit(size+
			", management: {replace: {rollingUpdate: {maxSurge: 30%, maxUnavailable: 1}}}", old, next,
			four+"are replaced, 3 at a time"),
		"in place":          edit(inPlace, old, next, four+"reboot, 2 at a time"),
		"on deletion":       edit(size+", "+onDelete, old, next, changetest.Quiet),
		"no longer":         edit(size, onDelete, "", "some of "+rolls),
		"of no nodes":       edit("replicas: 0", old, next, changetest.Quiet),
		"a platform":        edit(size, "", large, rolls),
		"in place, ignored": edit(inPlace, "", large, changetest.Quiet),
		"tags and labels": edit(size, "", "nodeLabels: {a: b}, platform: {aws: {resourceTags: [{key: a}]}}",
			changetest.Quiet),
		"an evicting taint": edit(size, "", "taints: [{key: a, effect: NoExecute}]",
			"some of "+four+"lose some pods, all at once"),
		"more replicas": edit(old, size, "replicas: 6", changetest.Quiet),
		"fewer": edit(old, size, "replicas: 1",
			"the surplus nodes of the hosted pool a (3) are deleted, all at once"),
		"a lower maximum": edit(old, "autoScaling: {max: 6}", "autoScaling: {max: 4}",
			"some of the surplus nodes of the hosted pool a (2) are deleted, all at once"),
		"a lower minimum": edit(old, "autoScaling: {min: 2, max: 4}", "autoScaling: {min: 1, max: 4}",
			"some of "+four+"are deleted, 1 at a time"),
		"a size left to others": edit("arch: amd64", old, next,
			"the nodes of the hosted pool a are replaced, 1 at a time"),
		"and a share of it": edit("management: {replace: {rollingUpdate: {maxSurge: 30%}}}", old, next,
			"the nodes of the hosted pool a are replaced, 30% at a time"),
		"a first size": edit(old, "", size,
			"some of the nodes of the hosted pool a are deleted, all at once"),
		"an empty label": edit(size, "", `platform: {agent: {agentLabelSelector: {matchLabels: {fast: ""}}}}`,
			rolls),
		"a base that is no pool": edit(old, "replicas: many", size, changetest.Unknown),
		"a patch": {
			Files: plantest.Document(version, "NodePool", "a, namespace: clusters", "replicas: 0"),
			Want:  changetest.Quiet, Bare: changetest.Unknown,
		},
		"the end of a pause": edit(size, `pausedUntil: "true"`, "", changetest.Unknown),
		"a new field":        edit(size, "", "firmware: a", changetest.Unknown),
	})
}

func TestConfigMapsOfAPool(t *testing.T) {
	configMap := func(namespace, text string) string {
		return `{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: ` + namespace +
			`}, data: {config: "kind: MachineConfig\n` + text + `"}}` + "\n---\n"
	}
	user, was, is := pool("replicas: 4, config: [{name: c}]"), configMap("clusters", "spec: {fips: false}"),
		configMap("clusters", "spec: {fips: true}")
	changetest.RunBoth(t, map[string]changetest.Case{
		"other contents": {Base: user + was, Files: user + is, Want: "ConfigMap: " + rolls},
		"a comment": {
			Base: user + was, Files: user + configMap("clusters", "spec: {fips: false} # as before"),
			Want: changetest.Quiet,
		},
		"a pool in no file": {
			Others: user, Base: was, Files: is, Want: "ConfigMap: " + rolls, Bare: changetest.Unknown,
		},
		"with a new pool": {Files: user + is, Want: changetest.Quiet},
		"another namespace": {
			Base: user + configMap("b", "a: 1"), Files: user + configMap("b", "a: 2"), Want: changetest.Quiet,
			Bare: changetest.Unknown,
		},
		"under another key": {
			Base: strings.Replace(was, "{config:", "{extra.yaml:", 1), Want: changetest.Quiet,
			Files: strings.Replace(is, "{config:", "{extra.yaml:", 1), Says: "ConfigInConfigMap",
		},
		"deleted, but named": {Base: user + was, Files: user, Want: changetest.Quiet, Says: "ConfigMissing"},
	})
}

func TestHostedClusters(t *testing.T) {
	hosted := func(spec string) string {
		return plantest.Document(version, "HostedCluster", "shop, namespace: clusters", spec)
	}
	const whole = "HostedCluster: the nodes of the hosted cluster shop "
	own, plain := pool("replicas: 4"), hosted("")
	changetest.RunBoth(t, map[string]changetest.Case{
		"a new one": {Files: hosted("fips: true") + own, Want: changetest.Quiet},
		"its control plane": {
			Base: plain + own, Files: hosted("release: {image: b}, configuration: {oauth: {a: b}}") + own,
			Want: changetest.Quiet,
		},
		"its proxy": {
			Base: plain + own, Files: hosted("configuration: {proxy: {noProxy: a}}") + own,
			Want: "HostedCluster: " + rolls,
		},
		"pools in no file": {
			Base: plain, Others: own, Files: hosted("sshKey: {name: b}"), Want: "HostedCluster: " + rolls,
			Bare: whole + "are replaced, 1 at a time",
		},
		"its network": {
			Base: plain, Files: hosted("networking: {networkType: Other}"), Want: changetest.Unknown,
			Says: "networking.networkType",
		},
		"its deletion": {Base: plain, Want: whole + "go down without a drain, all at once"},
	})
}
