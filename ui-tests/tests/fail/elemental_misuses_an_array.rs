use variflow::elemental;

#[elemental]
fn total(items: [f32; 3]) -> f32 {
    items.iter().sum()
}

#[elemental]
fn clear(items: &mut [f32; 3]) {
    for item in items.iter_mut() {
        *item = 0.0;
    }
}

#[elemental]
fn first([item, ..]: [f32; 3]) -> f32 {
    item
}

fn main() {}
