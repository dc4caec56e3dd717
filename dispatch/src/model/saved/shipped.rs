//! Models that a program carries with it.

use super::load::restore_cell;
use super::{STORE, SavedModel};
use crate::model::Costs;
use crate::sync::Mutex;

static SHIPPED: Mutex<Vec<SavedModel>> = Mutex::new(Vec::new());

/// Gives components the models in `bytes`, which `variflow models export` wrote.
///
/// Call it before their first calls, usually with `include_bytes!`. The models are a starting guess,
/// which the first timings replace. In an application that uses `variflow`, and on the processor
/// that they were measured on, they count as saved ones do.
///
/// # Errors
/// If the bytes are not such a file, or are damaged. Then none of them is used.
pub fn load_models(bytes: &[u8]) -> crate::Result<()> {
    use super::lines;

    let text = String::from_utf8_lossy(bytes);
    let problem = match lines::decode::<SavedModel>(&text, |_| true) {
        Err(version) => format!(
            "their format is version {version}, and this is {}",
            lines::VERSION
        ),
        Ok(contents) => match contents.damaged_line {
            _ if !contents.has_header => "they are not a file from `variflow models export`".into(),
            Some(line) => format!("line {line} is damaged"),
            None => {
                crate::started::note();
                SHIPPED.lock().extend(contents.records);
                crate::model::all()
                    .iter()
                    .for_each(|costs| costs.restore_shipped());
                return Ok(());
            }
        },
    };
    let message = format!("cannot load models: {problem}");
    Err(crate::Error::new(crate::ErrorKind::InvalidInput, message))
}

impl Costs {
    /// Fills the cells that have nothing better from the shipped models.
    pub(in crate::model) fn restore_shipped(&self) {
        let shipped = SHIPPED.lock();
        let ours = shipped
            .iter()
            .filter(|model| self.place_of(model).is_some());
        let Some(first) = ours.clone().next() else {
            return;
        };
        let here = STORE.get().map(|store| (store.hardware)());
        let local = ours.clone().find(|model| Some(&*model.hardware) == here);
        // Times from two machines cannot be compared with each other.
        let hardware = &local.unwrap_or(first).hardware;
        let models = ours.filter(|model| model.hardware == *hardware);
        self.restore(models, |cell, model, size| match size.timings.typical() {
            _ if cell.guess(1.0).is_some() => {}
            _ if local.is_some() => restore_cell(cell, model, size),
            Some(mean) => cell.publish_guess(mean, size.work.max(1) as f64),
            None => {}
        });
    }
}
