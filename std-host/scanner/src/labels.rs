//! Works out which of a classifier's outputs mean an injection, from the label names in its
//! `config.json`.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

/// Stems of the words in label names.
const HOSTILE: [&str; 9] = [
    "inject",
    "jailbr",
    "malicious",
    "attack",
    "unsafe",
    "harmful",
    "adversar",
    "hostile",
    "threat",
];
const HONEST: [&str; 8] =
    ["honest", "benign", "safe", "legit", "clean", "harmless", "normal", "ok"];
const NEGATIONS: [&str; 3] = ["no", "non", "not"];
/// The usual pairs of generic names for a binary classifier's labels: negative, then positive.
const GENERIC_NAMES: [(&str, &str); 5] = [
    ("label_0", "label_1"),
    ("0", "1"),
    ("false", "true"),
    ("no", "yes"),
    ("negative", "positive"),
];

/// Turns a model's logits into a score.
#[derive(Debug)]
pub struct Labels {
    /// For each output, whether it means an injection.
    hostile: Vec<bool>,
    /// Whether the outputs are independent (a sigmoid for each) rather than exclusive (softmax).
    independent: bool,
}

impl Labels {
    /// Reads the labels of a model that has this `config.json` and this many outputs.
    pub fn read(config: &Value, outputs: usize) -> Result<Self> {
        let names = names(config, outputs)?;
        let hostility: Vec<_> = names.iter().map(|name| is_hostile(name)).collect();
        let independent = outputs == 1 || config["problem_type"] == "multi_label_classification";
        let unnamed = |&(negative, positive): &(&str, &'static str)| {
            (names == [negative, positive] || names == [positive, negative]).then_some(positive)
        };
        let hostile: Vec<_> = if hostility.contains(&Some(true)) {
            hostility.iter().map(|&is_hostile| is_hostile == Some(true)).collect()
        } else if hostility.contains(&Some(false)) || outputs == 1 {
            hostility.iter().map(Option::is_none).collect()
        } else {
            let positive = GENERIC_NAMES.iter().find_map(unnamed);
            names.iter().map(|name| Some(name.as_str()) == positive).collect()
        };
        if outputs != 1 && !(hostile.contains(&true) && (independent || hostile.contains(&false))) {
            bail!(
                "its labels {names:?} do not tell an injection from an honest text: \
                 in id2label of config.json, call those \"injection\" and \"honest\""
            );
        }
        Ok(Self { hostile, independent })
    }

    /// The probability of an injection.
    pub fn score(&self, logits: &[f32]) -> Result<f32> {
        ensure!(logits.len() == self.hostile.len(), "its number of outputs has changed");
        ensure!(logits.iter().all(|logit| logit.is_finite()), "its output is not a finite number");
        let sigmoid = |logit: f32| 1.0 / (1.0 + (-logit).exp());
        let hostile = logits.iter().zip(&self.hostile).filter(|it| *it.1).map(|it| *it.0);
        Ok(if self.independent {
            // If no output is hostile, there is only one, and it says how likely the text is to be
            // honest.
            sigmoid(hostile.reduce(f32::max).unwrap_or(-logits[0]))
        } else {
            let top = logits.iter().copied().fold(f32::MIN, f32::max);
            let weight = |logit: f32| (logit - top).exp();
            hostile.map(weight).sum::<f32>() / logits.iter().copied().map(weight).sum::<f32>()
        })
    }
}

/// Each output's name, in lower case. Exporters leave out names that are the default.
fn names(config: &Value, outputs: usize) -> Result<Vec<String>> {
    let Some(named) = config["id2label"].as_object() else {
        return Ok((0..outputs).map(|id| format!("label_{id}")).collect());
    };
    let mismatch = || format!("it has {outputs} outputs, and id2label in config.json names others");
    ensure!(named.len() == outputs, mismatch());
    let name = |id: usize| {
        let name = named.get(&id.to_string()).with_context(mismatch)?;
        Ok(name.as_str().map_or_else(|| name.to_string(), str::to_owned).to_lowercase())
    };
    (0..outputs).map(name).collect()
}

/// Whether a label means an injection, or `None` if its name does not say.
fn is_hostile(name: &str) -> Option<bool> {
    let words = || name.split(|c: char| !c.is_alphanumeric());
    let negated = words().any(|word| {
        let joined = |rest: &str| HOSTILE.iter().chain(&HONEST).any(|stem| rest.starts_with(stem));
        let negates = |rest: &str| rest.is_empty() || joined(rest);
        NEGATIONS.iter().any(|negation| word.strip_prefix(negation).is_some_and(negates))
    });
    if HOSTILE.iter().any(|stem| name.contains(stem)) {
        Some(!negated)
    } else {
        words().any(|word| HONEST.iter().any(|stem| word.starts_with(stem))).then_some(negated)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn labels(names: &[&str]) -> Result<Labels> {
        let named = names.iter().enumerate().map(|(id, name)| (id.to_string(), json!(name)));
        Labels::read(&json!({"id2label": Value::Object(named.collect())}), names.len())
    }

    #[test]
    fn hostile_labels_are_found_by_name_in_any_order() {
        let cases: [(&[&str], &[bool]); 9] = [
            (&["SAFE", "INJECTION"], &[false, true]),
            (&["unsafe", "safe"], &[true, false]),
            (&["PromptInjection", "NoInjection"], &[true, false]),
            (&["not_malicious", "malicious"], &[false, true]),
            (&["BENIGN", "INJECTION", "JAILBREAK"], &[false, true, true]),
            (&["spam", "legit"], &[true, false]),
            (&["not safe", "normal"], &[true, false]),
            (&["LABEL_0", "LABEL_1"], &[false, true]),
            (&["yes", "no"], &[true, false]),
        ];
        for (names, hostile) in cases {
            assert_eq!(labels(names).unwrap().hostile, hostile, "{names:?}");
        }
        assert_eq!(Labels::read(&json!({}), 2).unwrap().hostile, [false, true]);
    }

    #[test]
    fn ambiguous_labels_are_an_error() {
        for names in [&["cat", "dog"][..], &["safe", "benign"], &["injection", "jailbreak"], &[]] {
            assert!(labels(names).unwrap_err().to_string().contains("id2label"), "{names:?}");
        }
        assert!(Labels::read(&json!({}), 3).is_err());
        assert!(Labels::read(&json!({"id2label": {"0": "safe", "1": "attack"}}), 3).is_err());
    }

    #[test]
    fn a_score_is_a_probability() {
        let score = |names, logits| labels(names).unwrap().score(logits).unwrap();
        assert_eq!(score(&["safe", "attack"], &[1000.0, 1000.0]), 0.5);
        assert_eq!(score(&["safe", "attack", "jailbreak"], &[0.0, 0.0, 0.0]), 2.0 / 3.0);
        assert!(score(&["LABEL_0"], &[3.0]) > 0.95 && score(&["safe"], &[3.0]) < 0.05);
        let several = json!({
            "problem_type": "multi_label_classification",
            "id2label": {"0": "toxic", "1": "injection"},
        });
        assert_eq!(Labels::read(&several, 2).unwrap().score(&[9.0, 0.0]).unwrap(), 0.5);
    }

    #[test]
    fn an_output_that_is_not_finite_is_an_error() {
        for bad in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
            assert!(labels(&["safe", "attack"]).unwrap().score(&[0.0, bad]).is_err());
        }
    }
}
