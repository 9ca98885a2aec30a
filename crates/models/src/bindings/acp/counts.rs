//! What an agent has used. The protocol states tokens only when a turn ends, so until then they are
//! worked out from how full the agent says that its context is.

use serde_json::Value;

use crate::Usage;

/// The figures of one agent's process.
#[derive(Default)]
pub(super) struct Counts {
    /// Whether it counts as Gemini CLI does: one update for each request, and thinking apart from output.
    is_gemini: bool,
    /// Of the turns that have ended.
    ended: Usage,
    /// The least that the turn under way has sent.
    sent: Option<u64>,
    /// The session's running cost.
    usd: Option<f64>,
}

impl Counts {
    pub(super) fn new(is_gemini: bool) -> Self {
        Self { is_gemini, ..Self::default() }
    }

    pub(super) fn usage(&self) -> Usage {
        self.ended + Usage { input: self.sent, output: None, usd: self.usd }
    }

    /// Takes in a `usage_update`.
    pub(super) fn update(&mut self, update: &Value) {
        let join = if self.is_gemini { u64::saturating_add } else { u64::max };
        self.sent = self.sent.into_iter().chain(update["used"].as_u64()).reduce(join);
        if update["cost"]["currency"] == "USD" {
            self.usd = update["cost"]["amount"].as_f64().or(self.usd);
        }
    }

    /// Takes in the `usage` of a turn's response. Agents differ on whether input includes the cache, so
    /// it is taken from the total where there is one.
    pub(super) fn end_turn(&mut self, counts: &Value) {
        let (stated, sent) = (Usage::read(counts, &["inputTokens"], "outputTokens"), self.sent.take());
        let from_total = counts["totalTokens"]
            .as_u64()
            .zip(stated.output)
            .map(|(total, output)| total.saturating_sub(output));
        let thinking =
            Usage { output: counts["thoughtTokens"].as_u64().filter(|_| self.is_gemini), ..Usage::default() };
        self.ended = self.ended + Usage { input: from_total.or(stated.input).or(sent), ..stated } + thinking;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_turn_counts_by_its_updates_until_its_response_says_more() {
        for (is_gemini, so_far, output) in [(true, 250, 27), (false, 150, 20)] {
            let mut counts = Counts::new(is_gemini);
            counts.update(&json!({"used": 100, "cost": {"currency": "USD", "amount": 0.5}}));
            counts.update(&json!({"used": 150}));
            assert_eq!(counts.usage(), Usage { input: Some(so_far), output: None, usd: Some(0.5) });
            counts.end_turn(
                &json!({"inputTokens": 30, "outputTokens": 20, "thoughtTokens": 7, "totalTokens": 250}),
            );
            assert_eq!(counts.usage(), Usage { input: Some(230), output: Some(output), usd: Some(0.5) });
        }
    }
}
