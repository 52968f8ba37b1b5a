/** Prints a lot and exits at once. */
public class Bulk {
    public static void main(String[] arguments) {
        System.out.println("a line\n".repeat(400000));
        System.exit(3);
    }
}
