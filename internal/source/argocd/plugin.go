package argocd

import (
	"cmp"
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
)

// plugin reads a source as a well-known plugin would. No plugin is run.
func (r *rendering) plugin(ctx context.Context) (manifest.Output, error) {
	settings := r.pluginVariables()
	// Without a name, Argo CD discovers the plugin from the files. The variables' prefix then identifies the plugin.
	uses := func(prefix string) bool {
		return r.Plugin.Name == "" && slices.ContainsFunc(slices.Collect(maps.Keys(settings)), func(name string) bool {
			return strings.HasPrefix(name, prefix)
		})
	}
	switch name := r.Plugin.Name; {
	case strings.Contains(name, "lovely"), uses("LOVELY_"):
		return r.lovely(ctx, settings)
	case vaultPluginName.MatchString(name), uses("AVP_"):
		return r.vault(ctx, settings)
	}
	return r.unseenPlugin(ctx, r.dir, "plugins are never run"), nil
}

// pluginVariables returns the plugin's variables and plain parameters, by their names in upper case.
func (r *rendering) pluginVariables() map[string]string {
	all := map[string]string{}
	for _, each := range r.Plugin.Env {
		all[strings.ToUpper(each.Name)] = r.expand(each.Value)
	}
	for _, each := range r.Plugin.Parameters {
		all[strings.ToUpper(each.Name)] = cmp.Or(each.String, strings.Join(each.Array, " "))
	}
	return all
}

// unseenPlugin returns an unseen part for the output that a plugin would produce from a directory.
func (r *rendering) unseenPlugin(ctx context.Context, dir, reason string) manifest.Output {
	inputs := []string{r.settingsDigest(), r.app.GetName(), inputsDigest(ctx, r.env, r.tree, dir)}
	// A setting may name a file outside the directory, as in "-f ../values.yaml".
	variables := r.pluginVariables()
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		for _, word := range fileWord.FindAllString(variables[name], -1) {
			if file := path.Join(dir, word); !r.tree.IsDir(file) || strings.HasPrefix(word, "../") {
				inputs = append(inputs, r.tree.Digest(file))
			}
		}
	}
	return manifest.Output{Unseen: []object.Unseen{{
		Name:   strings.TrimSpace("the plugin "+r.Plugin.Name) + " on " + dir,
		Reason: reason + "; plan the output of argocd app manifests", Digest: object.Digest(inputs),
	}}}
}

var fileWord = regexp.MustCompile(`[\w./-]*[./][\w./-]*`)

// parseHelmFlags adds the flags of helm template to the settings. It reports whether it recognized all of them.
func (h *helmSettings) parseHelmFlags(flags string) bool {
	if strings.ContainsAny(flags, "\"'`$;|&<>") {
		return false
	}
	for words := strings.Fields(flags); len(words) > 0; words = words[1:] {
		flag, value, joined := strings.Cut(words[0], "=")
		if flag == "--include-crds" || flag == "--skip-crds" {
			h.SkipCRDs = flag == "--skip-crds"
			continue
		}
		if !joined && len(words) > 1 {
			words, value = words[1:], words[1]
		}
		switch flag {
		case "-f", "--values":
			h.ValueFiles = append(h.ValueFiles, strings.Split(value, ",")...)
		case "--set", "--set-string":
			name, text, _ := strings.Cut(value, "=")
			if strings.Contains(text, ",") {
				return false
			}
			h.Parameters = append(h.Parameters, helmParameter{variable{name, text}, flag == "--set-string"})
		case "-n", "--namespace":
			h.Namespace = value
		case "--kube-version":
			h.KubeVersion = value
		case "-a", "--api-versions":
			h.APIVersions = append(h.APIVersions, strings.Split(value, ",")...)
		default:
			return false
		}
	}
	return true
}
