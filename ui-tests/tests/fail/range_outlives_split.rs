use variflow::Vector;

fn main() -> variflow::Result<()> {
    let whole = Vector::from([1, 2]);
    let seen = whole.read_range(..1)?;
    whole.split(2)[0].write()?[0] = 3;
    println!("{seen:?}");
    Ok(())
}
